"""Live progress: bars on a terminal, and a line now and then in a log."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from pavesearch.study.progress import Progress

_LOG_SECONDS = 10.0


def make_console(*, quiet: bool = False, stderr: bool = False) -> Console:
    """A console that prints users' text as it is."""
    return Console(quiet=quiet, stderr=stderr, markup=False, emoji=False, highlight=False)


def _summary(progress: Progress, began: float) -> str:
    tallies = progress.arms.values()
    trials, planned = sum(t.trials for t in tallies), sum(t.planned_trials for t in tallies)
    failed, runs = sum(t.failed_trials for t in tallies), sum(t.runs for t in tallies)
    return (
        f"{trials:,} of {planned:,} trials{f' ({failed:,} failed)' if failed else ''}, "
        f"{runs} of {len(tallies) * progress.repeats} runs, {time.monotonic() - began:.0f} s"
    )


def _bars(progress: Progress, began: float) -> Table:
    table = Table("Arm", "", "Trials", "Runs", "Best CV", box=None, caption=_summary(progress, began))
    for name, tally in progress.arms.items():
        table.add_row(
            Text(name),
            ProgressBar(max(tally.planned_trials, 1), tally.trials, width=20),
            f"{tally.trials:,}/{tally.planned_trials:,}",
            f"{tally.runs}/{progress.repeats}",
            "" if tally.best is None else f"{tally.best:.4f}",
        )
    return table


@contextmanager
def showing(progress: Progress, console: Console) -> Iterator[None]:
    began, ended = time.monotonic(), threading.Event()

    def log() -> None:
        while not ended.wait(_LOG_SECONDS):
            console.print(_summary(progress, began))

    if console.is_terminal or console.is_jupyter:
        with Live(console=console, get_renderable=lambda: _bars(progress, began), transient=True):
            yield
    else:
        threading.Thread(target=log, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
    console.print(_summary(progress, began))
