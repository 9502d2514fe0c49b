"""A benchmark's report, and its ranking for a terminal."""

from pathlib import Path

from rich.console import Console

from pavesearch.report.bench_view import BenchView
from pavesearch.report.blocks import Block
from pavesearch.report.document import Chapter, write_chapters
from pavesearch.report.render import Draw
from pavesearch.report.sections import bench as sections
from pavesearch.report.terminal import STYLES, plain_table, printable

SHORT_REPORT = (
    "This is the short report that ends a run. The command pavesearch report adds the convergence curves, "
    "and writes each figure and table as files for a paper."
)


def write_bench_document(path: Path, draw: Draw, key: str, *, complete: bool) -> Path:
    bench = BenchView(path)
    comparison: list[Block] = [*sections.summary(bench), *sections.ranking(bench)]
    chapters = [
        Chapter("Comparison", comparison + sections.mean_ranks(bench) + sections.centre_bias(bench)),
        Chapter("Functions", sections.errors(bench) + (sections.convergence(bench) if complete else [])),
        Chapter("Methods", [*sections.paragraph(bench), *sections.setup(bench)]),
    ]
    summary = f"{bench.spec.outline}. {'' if complete else SHORT_REPORT}"
    methods = sections.paragraph(bench)[0].text
    return write_chapters(bench.folder.path, summary, chapters, methods, draw, key, complete=complete)


def print_bench(path: Path, console: Console) -> None:
    bench = BenchView(path)
    for ranked in sections.ranking(bench):
        table = plain_table(ranked.columns[1:], "Rank 1 is best. A centre bias near 1 is none.")
        for row in ranked.cells():
            table.add_row(*map(printable, row))
        console.print(table)
        console.print()
    for note in sections.summary(bench):
        console.print(printable(note.text, STYLES[note.tone]))
