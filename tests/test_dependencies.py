import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
# They pin an old NumPy, or fail with a current SciPy.
LAGGING = ("kymatio", "mealpy", "opfunu")


def test_libraries_that_lag_behind_are_neither_installed_nor_imported_at_run_time():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + project["optional-dependencies"]["bench"]
    assert not [each for each in required if each.lower().startswith(LAGGING)]
    importing = re.compile(rf"^\s*(?:import|from) (?:{'|'.join(LAGGING)})", re.MULTILINE)
    sources = [*ROOT.glob("pavesearch/**/*.py"), *ROOT.glob("dashboard/**/*.py")]
    assert sources and not [path for path in sources if importing.search(path.read_text())]
