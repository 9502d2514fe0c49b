"""Finding the studies under a root, and keeping what was read of them until their files change."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pavesearch.data.text import printable
from pavesearch.errors import InputError
from pavesearch.records.bench import BENCH_FILE, BenchFile, BenchFolder, is_bench
from pavesearch.records.folder import StudyFolder
from pavesearch.records.spec import StudyFile
from pavesearch.records.state import State
from pavesearch.report.bench_view import BenchView
from pavesearch.report.view import StudyView

DEPTH = 4
OPEN_STUDIES = 12  # each holds its journal in memory
SPECS = ("study.json", BENCH_FILE)
WATCHED = (*SPECS, "journal.jsonl", "splits.npz", "rows.npz", "runs", "exhibits")

Stamp = tuple[tuple[int, int] | None, ...]


@dataclass(frozen=True)
class Listing:
    """A folder that holds a study or a benchmark. If it cannot be read, `problem` says why."""

    name: str
    path: Path
    study: StudyFile | BenchFile | None = None
    problem: str = ""

    @property
    def is_bench(self) -> bool:
        return isinstance(self.study, BenchFile)

    def state(self) -> State:
        return StudyFolder(self.path).read_state()


def _study_folders(folder: Path, depth: int) -> Iterator[Path]:
    try:
        if any((folder / name).is_file() for name in SPECS):
            yield folder
        elif depth:
            with os.scandir(folder) as entries:
                children = [entry.name for entry in entries if entry.is_dir() and entry.name[0] != "."]
            for child in sorted(children):
                yield from _study_folders(folder / child, depth - 1)
    except OSError:  # missing, or somebody else's
        return


def stamp(path: Path, names: tuple[str, ...] = WATCHED) -> Stamp:
    """Changes whenever one of these files or folders does."""
    marks: list[tuple[int, int] | None] = []
    for name in names:
        try:
            status = (path / name).stat()
            marks.append((status.st_mtime_ns, status.st_size))
        except OSError:
            marks.append(None)
    return tuple(marks)


@lru_cache(maxsize=4096)
def _listing(name: str, path: Path, _: Stamp) -> Listing:
    try:
        stored = BenchFolder(path).read_bench() if is_bench(path) else StudyFolder(path).read_study()
        return Listing(name, path, stored)
    except (InputError, OSError) as error:
        return Listing(name, path, problem=str(error))


def find_studies(root: Path) -> dict[str, Listing]:
    """By name, newest first; those that cannot be read come last."""
    listings = []
    for path in _study_folders(root, DEPTH):
        name = root.name if path == root else path.relative_to(root).as_posix()
        listings.append(_listing(printable(name), path, stamp(path, SPECS)))
    listings.sort(key=lambda listing: listing.study.about.created if listing.study else "", reverse=True)
    return {listing.name: listing for listing in listings}


@dataclass
class _Reading:
    stamp: Stamp = ()
    view: StudyView | None = None


@lru_cache(maxsize=OPEN_STUDIES)
def _reading(path: Path) -> _Reading:
    return _Reading()


@lru_cache(maxsize=2)
def open_bench(path: Path, _: Stamp) -> BenchView:
    return BenchView(path)


def open_study(listing: Listing) -> StudyView:
    reading, now = _reading(listing.path), stamp(listing.path)
    if reading.view is None or reading.stamp != now:
        reading.view = StudyView(listing.path, listing.name, earlier=reading.view)
        reading.stamp = now
    return reading.view
