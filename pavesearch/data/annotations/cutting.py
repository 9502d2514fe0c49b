"""From a folder of annotated photos to a folder of labelled patches."""

import csv
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import cv2

from pavesearch.data.annotations import sheet
from pavesearch.data.annotations.finding import FORMATS, RECORD, Collection, find_annotated
from pavesearch.data.annotations.naming import Renaming, class_key, folder_names, patch_names
from pavesearch.data.annotations.notices import notices, refuse_marked_background
from pavesearch.data.annotations.photo import Cutter, Outcome
from pavesearch.data.limits import MAX_CLASSES, MAX_ROWS, check_limit
from pavesearch.data.text import counted, listed, natural_key, printable, tidy
from pavesearch.errors import InputError
from pavesearch.hashing import stable_key
from pavesearch.records.files import defused

SMALLEST, MOST_THREADS = 16, 4
SHEET = "contact-sheet.jpg"
_UNANNOTATED = "It has no annotation."


@dataclass(frozen=True)
class Cut:
    out: Path
    format: str
    photos: int  # that gave patches
    counts: dict[str, int]  # of patches, by class folder
    notes: list[str]

    @property
    def contact_sheet(self) -> Path:
        return self.out / SHEET

    def __fspath__(self) -> str:
        return str(self.out)


def cut(
    photos: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    size: int = 128,
    annotations: str | os.PathLike[str] | None = None,
    format: str | None = None,
    mapping: Mapping[Any, str | None] | None = None,
    coverage: float = 0.01,
    negatives: int | None = None,
    assume_clean: bool = False,
    unrotated: bool = False,
) -> Cut:
    """Cut photos with boxes, outlines or masks into square patches, in a folder for each class.

    `mapping` renames classes; "" leaves one out, and "background" makes it sound pavement. A patch needs
    `coverage` of its area marked. `negatives` is the most clean patches from one photo.
    """
    _check(size, format, coverage, negatives)
    folder, target = _existing(photos), Path(out).expanduser()
    if not folder.is_dir():
        raise InputError(f"{photos} is a file. Give the folder of photos, and the file as --annotations.")
    renaming = Renaming(mapping or {})
    collection = find_annotated(folder, _existing(annotations) if annotations else None, format, renaming)
    if collection.form == "masks":
        renaming.unmarked.add("0")
    cutter = Cutter(folder, renaming, int(size), float(coverage), negatives, unrotated)

    files = [folder / photo for photo in collection.photos]
    files += [source.file for source in collection.photos.values() if source]
    settings = [cutter.size, cutter.coverage, str(negatives), assume_clean, unrotated, renaming.new_names]
    key = stable_key(settings, collection.class_lists, [_stamp(file) for file in files])
    if earlier := _earlier_cut(target, key):
        return earlier
    with _staged(target) as stage:
        outcomes = _cut_all(cutter, collection, assume_clean, stage)
        refuse_marked_background(outcomes, renaming)
        notes = [*collection.notes]
        if bare := [outcome.photo for outcome in outcomes if outcome.problem == _UNANNOTATED]:
            notes.append(
                f"Left out {counted(len(bare), 'photo')} with no annotation: {listed(bare)}. "
                "If they show no damage, give --assume-clean."
            )
        notes += notices([each for each in outcomes if each.problem != _UNANNOTATED], renaming, size)
        _refuse_without_damage(outcomes, renaming, notes[len(collection.notes) :])
        classes = _file_patches(outcomes, renaming, stage)
        _write_sheet(cutter, collection, outcomes, classes, stage / SHEET)
        result: dict[str, Any] = {
            "format": collection.form,
            "photos": sum(bool(outcome.patches) for outcome in outcomes),
            "counts": {name: len(patches) for name, patches in classes.items()},
            "notes": list(map(printable, notes)),
        }
        (stage / RECORD).write_text(json.dumps({"key": key, "result": result}))
    return Cut(target, **result)


def _check(size: int, form: str | None, coverage: float, negatives: int | None) -> None:
    if not isinstance(size, Integral) or size < SMALLEST:
        raise InputError(f"--size is a whole number of pixels from {SMALLEST}, got {size!r}.")
    if form not in (None, *FORMATS):
        raise InputError(f"--format is one of {', '.join(FORMATS)}, got {form!r}.")
    if not isinstance(coverage, Real) or not 0 < coverage <= 1:
        raise InputError(f"--coverage is a share of the patch, above 0 and at most 1, got {coverage!r}.")
    if negatives is not None and (not isinstance(negatives, Integral) or negatives < 0):
        raise InputError(f"--negatives is a whole number from 0, got {negatives!r}.")


def _existing(path: str | os.PathLike[str]) -> Path:
    if not (str(path) and Path(path).expanduser().exists()):
        raise InputError(f"{str(path)!r} does not exist.")
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100  (a link keeps its own neighbours)


def _stamp(file: Path) -> list[Any]:
    with suppress(OSError):
        return [printable(str(file)), (status := file.stat()).st_size, status.st_mtime_ns]
    return []


def _earlier_cut(target: Path, key: str) -> Cut | None:
    """Patches may have been sorted by hand or be part of a study, so nothing is ever replaced."""
    if not target.exists() or (target.is_dir() and all(path.name[0] == "." for path in target.iterdir())):
        return None
    with suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads((target / RECORD).read_bytes())
        if record["key"] == key:
            record["result"]["notes"].append(f"{target} held this cut already, and was left as it is.")
            return Cut(target, **record["result"])
    raise InputError(f"{target} exists and holds something else. Give another --out, or delete it.")


@contextmanager
def _staged(target: Path) -> Iterator[Path]:
    """A hidden folder, whose content moves into `target` if all goes well."""
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".cutting-", dir=target) as stage:
            yield Path(stage)
            for path in sorted(Path(stage).iterdir(), key=lambda path: path.name == RECORD):
                path.replace(target / path.name)
    finally:
        if is_new and not any(target.iterdir()):
            target.rmdir()


def _cut_all(cutter: Cutter, collection: Collection, assume_clean: bool, stage: Path) -> list[Outcome]:
    def cut_one(number: int, photo: str) -> Outcome:
        if (source := collection.photos[photo]) or assume_clean:
            return cutter.cut(photo, source, stage / f".{number}")
        return Outcome(photo, _UNANNOTATED)

    outcomes, patches = [], 0
    pool = ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), MOST_THREADS))
    try:
        for outcome in pool.map(cut_one, range(len(collection.photos)), collection.photos):
            outcomes.append(outcome)
            patches += len(outcome.patches)
            check_limit(patches, MAX_ROWS, "patches", "Give a larger --size, or fewer photos")
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes


def _refuse_without_damage(outcomes: Sequence[Outcome], renaming: Renaming, notes: Sequence[str]) -> None:
    if not {patch.key for outcome in outcomes for patch in outcome.patches} - {class_key(renaming.sound)}:
        causes = " ".join(notes).replace(" See photos.csv.", "")
        raise InputError(f"No patch of damage could be cut. {causes or 'The annotations mark none.'}")


def _file_patches(outcomes: Sequence[Outcome], renaming: Renaming, stage: Path) -> dict[str, list[Path]]:
    """Give the patches their names, which depend on all the classes, and list them. Returns them by class."""
    patches = [patch for outcome in outcomes for patch in outcome.patches]
    names = [renaming.renamed(name) for outcome in outcomes for name in sorted(outcome.names)]
    spellings = {class_key(name): name for name in reversed([renaming.sound, *names]) if name}
    spellings = {key: spellings[key] for key in {patch.key for patch in patches}}
    check_limit(len(spellings), MAX_CLASSES, "classes", "Join some with --map")
    folders = folder_names(spellings.values())
    around = patch_names((outcome.photo for outcome in outcomes), folders.values())
    classes: dict[str, list[Path]] = {folder: [] for folder in sorted(folders.values(), key=natural_key)}
    for folder in classes:
        (stage / folder).mkdir()
    rows: list[Sequence[Any]] = [("file", "label", "photo", "x", "y")]
    for patch in patches:
        folder, (before, after) = folders[spellings[patch.key]], around[patch.photo]
        file = f"{folder}/{before}_x{patch.x}_y{patch.y}{after}.png"
        classes[folder].append(patch.file.rename(stage / file))
        rows.append((file, folder, patch.photo, patch.x, patch.y))
    _write_table(stage / "patches.csv", rows)
    rows = [(outcome.photo, len(outcome.patches), outcome.problem) for outcome in outcomes]
    _write_table(stage / "photos.csv", [("photo", "patches", "problem"), *rows])
    return classes


def _write_table(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(defused, row) for row in rows)


def _write_sheet(
    cutter: Cutter,
    collection: Collection,
    outcomes: Sequence[Outcome],
    classes: Mapping[str, Sequence[Path]],
    path: Path,
) -> None:
    """The photos whose marks are most likely to be astray come first, then those with the most classes."""

    def interest(outcome: Outcome) -> tuple[bool, bool, int]:
        return outcome.guessed_frame, outcome.rescaled, len({patch.key for patch in outcome.patches})

    shown = []
    for outcome in sorted((o for o in outcomes if o.patches), key=interest, reverse=True)[: sheet.PHOTOS]:
        pixels, _, overlay = cutter.open(outcome.photo, collection.photos[outcome.photo])
        shown.append((sheet.marked_photo(pixels, overlay, outcome.patches, cutter.size), tidy(outcome.photo)))
    sheet.write_sheet(path, shown, classes)
