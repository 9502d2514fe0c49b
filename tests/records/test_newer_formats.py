"""Work of a later release is refused by name, and left as it is."""

import shutil
from pathlib import Path

import pytest

from pavesearch.cli import main

STORED = Path(__file__).parents[1] / "stored/format-1"


@pytest.mark.parametrize(
    ("marked", "arguments"),
    [
        ("study/study.json", "report study"),
        ("study/study.json", "run table.csv --out study"),
        ("study/model.safetensors", "predict study images --out new.csv"),
        ("study/model.safetensors", "evaluate study/model.safetensors table.csv"),
        ("bench/bench.json", "report bench"),
    ],
)
def test_every_command_refuses_it(marked, arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(folder := shutil.copytree(STORED, tmp_path / "stored"))
    Path("table.csv").write_text("x,label\n" + "".join(f"{n**0.5},{n % 2}\n" for n in range(20)))
    content = Path(marked).read_bytes()
    for spelling in (b'"format": %d', rb"\"format\": %d", rb"\"format\":%d"):
        content = content.replace(spelling % 1, spelling % 9)
    Path(marked).write_bytes(content)
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with pytest.raises(SystemExit, match="2"):
        main(arguments.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert "has format 9" in line and "Upgrade pavesearch" in line
    assert Path(marked).parent.name in line or "The model" in line
    assert {path: path.read_bytes() for path in before} == before
