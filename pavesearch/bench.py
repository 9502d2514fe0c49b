"""The Python interface of `pavesearch bench`: optimizers against each other on a suite of test functions."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pavesearch.records.bench import BenchFolder, write_bench_tables
from pavesearch.search.registry import Searcher
from pavesearch.study.bench import conduct_bench
from pavesearch.study.bench_plan import plan_bench
from pavesearch.study.display import make_console
from pavesearch.study.lifecycle import salvaging
from pavesearch.study.settings import Protocol, Venue, given, listed

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

# The ridgelet paper's five, the HEOA that it builds on, and two references.
DEFAULT_SEARCHERS = ("aheo", "lfd", "gsk", "hho", "chio", "heoa", "cmaes", "random")


class Bench:
    """A suite, optimizers and repeats. Creating one checks everything; `run` does the work.

    `venue` takes a study's `cpus`, `address`, `user` and `trial_limit`, which here limits one run.
    """

    def __init__(
        self,
        suite: str,
        *,
        searchers: Searcher | Sequence[Searcher] = DEFAULT_SEARCHERS,
        budget: int = 5000,
        repeats: int = 20,
        seed: int = 0,
        dimensions: int | None = None,
        out: str | Path | None = None,
        **venue: Any,
    ) -> None:
        self.venue = Venue(**given(**venue))
        protocol = Protocol(budget=budget, repeats=repeats, seed=seed)
        self.plan = plan_bench(suite, dimensions, listed(searchers) or DEFAULT_SEARCHERS, protocol)
        self.folder = BenchFolder(out or Path("studies", suite))

    def run(self, *, quiet: bool = False) -> "pd.DataFrame":
        """Do whatever the folder lacks, write its tables and report, and return the rows of results.csv."""
        console = make_console(quiet=quiet)
        with self.folder.writing():
            console.print(f"{self.plan.spec.outline}. Folder: {self.folder.path}")
            with salvaging(
                self.folder, lambda: self._report(console), lambda: write_bench_tables(self.folder)
            ):
                conduct_bench(self.plan, self.folder, self.venue, console)
            return self._report(console)

    def _report(self, console: "Console") -> "pd.DataFrame":
        from pavesearch.report import print_comparison, write_report

        results = write_bench_tables(self.folder)
        report = write_report(self.folder.path, figures=False)
        if not console.quiet:
            print_comparison(self.folder.path, console)
        console.print(f"Report: {report}", soft_wrap=True)
        return results
