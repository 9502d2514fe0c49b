"""The ranking and the verdict for a terminal of 80 columns."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pavesearch.data.text import counted
from pavesearch.report.comparison import Comparison
from pavesearch.report.sections.compare import ranking, summary
from pavesearch.report.sections.data import shortcut_cautions, shortcut_scores
from pavesearch.report.view import StudyView
from pavesearch.report.wording import TEST_METRICS

HEADINGS = {"Balanced accuracy": "Balanced\naccuracy", "CV score": "CV\nscore", "Evaluations": "Evals"}
HEADINGS["Compute (s)"] = "Time\n(s)"
STYLES = {"win": "bold green", "verdict": "bold", "caution": "yellow", "plain": ""}
NAME_WIDTH = 22


def printable(text: str, style: str = "") -> Text:
    """Names come from files; an escape sequence in one must not drive the terminal."""
    return Text("".join(character if character.isprintable() else " " for character in text), style)


def plain_table(numbers: list[str], caption: str) -> Table:
    """An empty table with a column of arms, and then these columns of numbers."""
    table = Table(
        caption=caption,
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    table.add_column("Arm", overflow="fold")
    for column in numbers:
        table.add_column(HEADINGS.get(column, column), justify="right", no_wrap=True)
    return table


def print_study(path: Path, console: Console) -> None:
    comparison = Comparison([study := StudyView(path)])
    for ranked in ranking(comparison):
        # A mean with its deviation takes 13 columns, so a narrow terminal gets fewer metrics.
        metrics = list(dict.fromkeys([comparison.metric, "accuracy", "macro_f1", "balanced_accuracy"]))
        room = console.width - 24 - min(NAME_WIDTH, max(map(len, ranked.data["Arm"])))
        titles = [TEST_METRICS[metric] for metric in metrics[: max(1, room // 15)]]
        columns = ["Arm", *titles, "CV score", "Evaluations", "Compute (s)"]
        repeats = counted(len(study.majority_results), "repeat")
        table = plain_table(columns[1:], f"Test mean ± SD over {repeats}; the rest per run.")
        for row in ranked.cells():
            cells = dict(zip(ranked.columns, row, strict=True))
            is_arm = cells["Arm"] in comparison.arms
            table.add_row(*(printable(cells[column]) for column in columns), style="" if is_arm else "dim")
        for scores in shortcut_scores(study):
            for row in scores.cells()[1:]:  # the ranking has the majority class
                cells = dict(zip(["Arm", *scores.columns[1:]], row, strict=True))
                table.add_row(*(cells.get(column, "–") for column in columns), style="dim")
        console.print(table)
        console.print()
    for note in summary(comparison) + shortcut_cautions(study):
        console.print(printable(note.text, STYLES[note.tone]))
