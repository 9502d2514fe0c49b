import csv
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd
import pytest

from pavesearch.errors import InputError
from pavesearch.report import write_report
from pavesearch.report.latex import escape
from pavesearch.report.render import renderer
from tests.report.studies import HOSTILE, add_exhibits, write_study


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    """The complete report of a study whose every name is hostile."""
    skills = [("ssa", 2), ("@<b>_%", 1)]
    settings = {"classes": HOSTILE, "error": HOSTILE[1], "select": True, "features": "pixels:median=3"}
    folder = write_study(tmp_path_factory.mktemp("full"), skills, repeats=2, budget=14, **settings)
    write_report(add_exhibits(folder).path, figures=True)
    return folder.path


def test_the_page_is_self_contained_and_keeps_names_as_text(full):
    page = Page(full / "report.html")
    assert not {"script", "link", "iframe", "b"} & set(page.tags)
    assert all(value.startswith(("#", "data:")) for name, value in page.attributes if name in ("src", "href"))
    assert not [name for name, _ in page.attributes if name.startswith("on")]
    assert all(name in page.text for name in HOSTILE)
    ids = [value for name, value in page.attributes if name == "id"]
    assert len(ids) == len(set(ids))


def test_every_figure_is_written_as_svg_and_pdf(full):
    drawings = sorted((full / "report" / "figures").glob("*.svg"))
    for kind in [
        *("convergence-evaluations", "convergence-seconds", "test-accuracy", "differences-cv_score"),
        *("classes-car", "confusion", "roc", "precision-recall", "training-0", "final-fit", "selected"),
        *("mistakes", "population", "importance", "parallel", "pareto-size", "pareto-feature_count"),
        *("samples", "relieff", "distributions", "stages"),
    ]:
        assert any(path.name.startswith(kind) for path in drawings), kind
    for path in drawings:
        marks = [group for group in ElementTree.parse(path).iter() if "role-mark" in group.get("class", "")]
        assert any(len(group) for group in marks), f"{path.name} is empty"
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_no_cell_is_a_spreadsheet_formula(full):
    cells = set()
    for path in (full / "report" / "tables").glob("*.csv"):
        with path.open(newline="") as file:
            cells.update(cell for row in csv.reader(file) for cell in row)
    assert f"'{HOSTILE[0]}" in cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]


def test_tables_keep_their_numbers_in_csv_and_round_them_in_latex(full):
    best = pd.read_csv(full / "report" / "tables" / "ranking.csv").iloc[0]
    source = (full / "report" / "tables" / "ranking.tex").read_text()
    assert rf"1 & ssa & 2 & {best['Accuracy']:.3f} $\pm$ {best['Accuracy SD']:.3f} &" in source
    assert r"@\textless{}b\textgreater{}\_\%" in source
    parts = pd.read_csv(full / "report" / "tables" / "split-rows.csv")
    assert (parts["repeat 1"] == "test").sum() == 60


def test_latex_gets_no_command_from_a_name():
    assert escape("[a]\\input{x} 5% ^^5c\n") == (
        r"{[}a]\textbackslash{}input\{x\} 5\% \textasciicircum{}\textasciicircum{}5c "
    )


def test_control_characters_and_emoji_cannot_break_a_figure():
    names = ["a\x00\x08\x0c\x1b\ufffe", "c:\\b\\u0001", "x" * 3 + "🚧" * 90]
    encoding = {"y": {"field": "name", "type": "nominal"}}
    spec = {"mark": "point", "data": {"values": [{"name": name} for name in names]}, "encoding": encoding}
    with renderer() as draw:
        (svg,) = draw([spec])
    assert names[1] in "".join(ElementTree.fromstring(svg).itertext())


@pytest.mark.parametrize(
    "settings",
    [{"finished": 0}, {"finished": 1, "repeats": 3}, {"repeats": 1, "skills": [("none", 2)], "budget": 1}],
    ids=str,
)
def test_unfinished_and_minimal_studies_get_a_report(tmp_path, settings):
    page = Page(write_report(write_study(tmp_path, **settings).path, figures=False))
    assert "svg" in page.tags and "Methods" in page.text
    assert not re.search(r"\bnan\b", page.text, re.IGNORECASE)
    assert not (tmp_path / "report").exists()


def test_a_study_that_stopped_before_its_first_split_gets_a_report(tmp_path):
    folder = write_study(tmp_path, repeats=1, budget=4)
    shutil.rmtree(tmp_path / "runs")
    for name in ("journal.jsonl", "splits.npz", "state.json"):
        (tmp_path / name).unlink()
    assert "No run has finished" in Page(write_report(folder.path, figures=True)).text


def test_a_folder_that_is_no_study_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a study folder"):
        write_report(tmp_path, figures=False)
