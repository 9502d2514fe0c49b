"""Statistics, tables and figures, made from study folders alone. The dashboard lays out the same ones."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console


def write_report(folder_path: str | Path, *, figures: bool) -> Path:
    """Write report.html and return its path.

    Without `figures` it holds the comparison and the leading arm. With them it covers every arm,
    and each figure and table is also written under report/. A short report never replaces one of
    the same results.
    """
    from pavesearch.report.freshness import REPORT_NAME, contents_key, shows
    from pavesearch.report.render import renderer

    path = Path(folder_path).expanduser().resolve()
    # Taken before anything is read, so that a running study's report never passes for a later one.
    key = contents_key(path)
    if not figures and shows(path / REPORT_NAME, key):
        return path / REPORT_NAME
    with renderer() as draw:
        from pavesearch.records.bench import is_bench
        from pavesearch.report.bench import write_bench_document
        from pavesearch.report.document import write_document

        write = write_bench_document if is_bench(folder_path) else write_document
        return write(Path(folder_path), draw, key, complete=figures)


def print_comparison(folder_path: str | Path, console: "Console") -> None:
    """Print the ranked table and the verdict."""
    from pavesearch.records.bench import is_bench
    from pavesearch.report.bench import print_bench
    from pavesearch.report.terminal import print_study

    (print_bench if is_bench(folder_path) else print_study)(Path(folder_path), console)
