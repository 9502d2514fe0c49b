"""Any number of images, into files. A journal keeps memory flat, and lets a stopped survey resume."""

import csv
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import filelock
import numpy as np
import orjson

from pavesearch.errors import InputError
from pavesearch.features.base import using_threads
from pavesearch.hashing import stable_key
from pavesearch.models.training import limit_threads
from pavesearch.predict.photos import COLUMNS, Finding, Inspector, rows_of
from pavesearch.predict.sources import ImageFile, chunks, find_images
from pavesearch.predict.summary import Summary
from pavesearch.records.files import defused, file_stem, write_atomically
from pavesearch.records.journal import JournalWriter


class Survey:
    """Within `open`: `work_here`, or `record` each `pending` chunk in any order; then `finish`."""

    def __init__(self, inspector: Inspector, sources: Sequence[str | Path], out: Path) -> None:
        self.inspector, self.out = inspector, out
        self.photos_file, self.map_file = out.with_suffix(".photos.csv"), out.with_suffix(".geojson")
        self.overlays = out.with_suffix(".overlays")
        self._journal_file = out.with_name(f".{out.name}.progress")
        # An earlier command's overlays may lie among the photos.
        paths = [path for path in find_images(sources) if Path(path).parent.suffix != self.overlays.suffix]
        work = stable_key(inspector.model.card.key, vars(inspector.tiling))
        self._keys = {path: stable_key(work, path, _stamp(path)) for path in paths}
        self.resumed = 0

    @contextmanager
    def open(self) -> Iterator[None]:
        self.out.parent.mkdir(parents=True, exist_ok=True)
        lock_file = self._journal_file.with_suffix(".lock")
        try:
            lock = filelock.FileLock(lock_file, blocking=False).acquire()
        except filelock.Timeout:
            raise InputError(f"Another process is writing {self.out}. Wait for it to end.") from None
        with lock:
            self._journal = JournalWriter(self._journal_file)
            try:
                yield
            finally:
                self._journal.close()
                lock_file.unlink(missing_ok=True)

    def pending(self) -> Iterator[list[ImageFile]]:
        done = self._offsets()
        paths = [path for path, key in self._keys.items() if key not in done]
        self.resumed = len(self._keys) - len(paths)
        return chunks(paths)

    def record(self, chunk: Sequence[ImageFile], results: Sequence[tuple[Finding, bytes | None]]) -> None:
        for file, (finding, overlay) in zip(chunk, results, strict=True):
            if overlay:
                write_atomically(self._overlay_file(finding), overlay)
            self._journal.append([self._keys[file.name], finding])  # type: ignore[arg-type]

    def work_here(self) -> None:
        """Record all that is pending. Several photos get a thread each, which shares out decoding too."""
        pending, threads = self.pending(), self.inspector.threads
        if threads == 1 or len(self._keys) - self.resumed < threads:
            for chunk in pending:
                self.record(chunk, self.inspector.inspect(chunk))
            return
        inspector = replace(self.inspector, cpus=1)
        started: deque[tuple[list[ImageFile], Future]] = deque()
        # The libraries' thread counts are global: held at 1 here, no thread can restore another's.
        with using_threads(1), limit_threads(1), ThreadPoolExecutor(threads) as pool:
            for chunk in pending:
                started.append((chunk, pool.submit(inspector.inspect, chunk)))
                if len(started) > threads:
                    oldest, work = started.popleft()
                    self.record(oldest, work.result())
            for chunk, work in started:
                self.record(chunk, work.result())

    def finish(self) -> Summary:
        """Write the tables and the map, in the order of the input."""
        classes, summary = self.inspector.model.card.classes, Summary()
        with ExitStack() as stack:
            tiles, photos, places = (
                stack.enter_context(_replacing(path)) for path in (self.out, self.photos_file, self.map_file)
            )
            write_tiles, write_photos = table_writer(tiles), table_writer(photos)
            write_tiles([COLUMNS])
            write_photos([[*photo_row(Finding(""), classes), "overlay"]])
            places.write('{"type": "FeatureCollection", "features": [')
            placed = 0
            for finding in self._findings():
                summary.add(finding)
                write_tiles(row.values() for row in rows_of(finding, classes))
                overlay = self._overlay_file(finding).relative_to(self.out.parent)
                row = photo_row(finding, classes) | {"overlay": overlay.as_posix() if finding.tiled else None}
                write_photos([row.values()])
                if finding.position:
                    places.write(("," if placed else "") + "\n" + json.dumps(map_point(finding, row)))
                    placed += 1
            places.write("\n]}\n")
        for path, wanted in ((self.photos_file, summary.photos), (self.map_file, placed)):
            if not wanted:
                path.unlink()
        for partial in self.overlays.glob(".*.partial"):  # of a command that was killed
            partial.unlink()
        self._journal_file.unlink()
        return summary

    def _overlay_file(self, finding: Finding) -> Path:
        return (
            self.overlays / f"{file_stem(Path(finding.path).stem)[:-9]}-{stable_key(finding.path)[:12]}.jpg"
        )

    def _offsets(self) -> dict[str, int]:
        offsets, offset = {}, 0
        with self._journal_file.open("rb") as lines:
            for line in lines:
                with suppress(orjson.JSONDecodeError):  # a damaged line's file is done again
                    offsets[orjson.loads(line)[0]] = offset
                offset += len(line)
        return offsets

    def _findings(self) -> Iterator[Finding]:
        offsets = self._offsets()
        with self._journal_file.open("rb") as lines:
            for key in self._keys.values():
                lines.seek(offsets[key])
                yield Finding(**orjson.loads(lines.readline())[1])


def photo_row(finding: Finding, classes: Sequence[str]) -> dict[str, Any]:
    counts = np.bincount(np.array(finding.labels, int), minlength=len(classes)).tolist()
    longitude, latitude = finding.position or (None, None)
    return {
        "path": finding.path,
        "tiles": len(finding.labels),
        **{f"tiles_{name}": count for name, count in zip(classes, counts, strict=True)},
        "unsure": sum(finding.unsure),
        "unlike_training": sum(finding.unlike),
        "longitude": longitude,
        "latitude": latitude,
        "problem": finding.problem or None,
    }


def map_point(finding: Finding, properties: dict[str, Any]) -> dict[str, Any]:
    geometry = {"type": "Point", "coordinates": finding.position}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _stamp(path: str) -> list[int] | None:
    """Changes when the file is replaced, or made readable."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_mode]


def table_writer(file: TextIO) -> Callable[[Iterable[Iterable[Any]]], None]:
    """As `write_csv` writes, but a few rows at a time."""
    writer = csv.writer(file, lineterminator="\n")
    return lambda rows: writer.writerows(map(defused, row) for row in rows)


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
