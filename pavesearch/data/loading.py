"""From a folder, a table file or a DataFrame to a Dataset."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from pavesearch.data.dataset import Dataset
from pavesearch.data.folders import list_images, read_layout
from pavesearch.data.groups import Photos, join, number_keys, photos_from_paths, shared_sets
from pavesearch.data.labels import encode_labels, ready_made_test
from pavesearch.data.leaks import copy_notes, without_test_copies
from pavesearch.data.text import counted, listed, printable, tidy, title_of
from pavesearch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"

_NEARLY_BLACK = 16  # the upper 8 bits of a 12-bit camera's values stay below this


@dataclass(frozen=True)
class _Rows:
    """What a folder or a table says about each row. `content` is a file per row, or feature columns."""

    names: list[str]
    labels: list[str]
    parts: list[str] | None
    photos: Photos
    content: list[Path] | dict[str, np.ndarray]


def load_dataset(
    source: Source, *, label: str | None = None, groups: str | None = None, columns: Sequence[str] = ()
) -> Dataset:
    """Read a folder with a sub-folder per class, a table of features, or a table of file names and labels.

    `label` is a column, or `folder:N` for the Nth level of folders. `groups` is `auto`, `none`, a column,
    `name:REGEX` (searched in each file name), `folder` or `folder:N`. `columns`, such as a saved model's,
    stay features even where they are empty or look like row ids.
    """
    dataset, _ = read_dataset(source, label=label, groups=groups, skip_unreadable=False, columns=columns)
    return dataset


def read_dataset(
    source: Source,
    *,
    label: str | None,
    groups: str | None,
    skip_unreadable: bool,
    columns: Sequence[str] = (),
) -> tuple[Dataset, dict[str, str]]:
    """The dataset, and what is wrong with each image that was skipped."""
    notes: list[str] = []
    label = None if label is None else str(label)  # a DataFrame's columns may be numbers
    located = _locate(source)
    title = title_of(located)
    if isinstance(located, Path) and located.is_dir():
        rows = _folder_rows(located, label, groups or "auto", notes)
    else:
        from pavesearch.data.tables import naming

        with naming(located):
            rows = _table_rows(located, label, groups or "auto", notes, columns)
    classes, labels = encode_labels(rows.labels, notes)

    faults: dict[str, str] = {}
    content: dict[str, Any]
    if isinstance(rows.content, dict):
        table = np.column_stack(list(rows.content.values()))
        content = {"kind": "table", "table": table, "columns": list(rows.content)}
        kept, same = list(range(len(table))), number_keys(row.tobytes() for row in table)
        if empty := int(np.isnan(table).sum()):
            notes.append(f"{counted(empty, 'empty cell')} kept as missing values.")
    else:
        from pavesearch.data.near_duplicates import find_near_duplicates
        from pavesearch.data.scanning import refuse_unreadable, scan_images

        scan = scan_images(rows.content)
        faults = {printable(rows.names[row]): scan.faults[row] for row in sorted(scan.faults)}
        kept = [row for row in range(len(labels)) if row not in scan.faults]
        if not (skip_unreadable and kept):
            refuse_unreadable(title, faults)
        digests = [scan.digests[row] for row in kept]
        paths = [rows.content[row] for row in kept]
        content = {"kind": "images", "paths": paths, "digests": digests, "sizes": scan.sizes[kept]}
        same = number_keys(digests)
        if scan.thumbnails.max() < _NEARLY_BLACK:
            notes.append("Every image is nearly black. If 16-bit files hold fewer bits, stretch them to 16.")
        if groups != "none":
            same = join(same, find_near_duplicates(scan.thumbnails[kept]))

    keys = rows.photos.keys
    photos = np.arange(len(kept)) if keys is None else number_keys(keys[row] for row in kept)
    copies = shared_sets(same)
    joined = join(photos, copies)
    dataset = Dataset(
        source=title,
        classes=classes,
        labels=labels[kept],
        names=[printable(rows.names[row]) for row in kept],
        groups=joined,
        grouping=printable(
            f"Not grouped by photo: {rows.photos.origin}."
            if keys is None
            else f"{counted(joined.max() + 1, 'group')}, by {rows.photos.origin}."
        ),
        notes=notes,
        copies=copies,
        fixed_test=ready_made_test([rows.parts[row] for row in kept], notes) if rows.parts else None,
        **content,
    )
    if keys is None and groups != "none":
        notes.append("If several rows come from one photo, scores will be too high: say which with --groups.")
    notes.extend(copy_notes(dataset))
    return without_test_copies(dataset), faults


def _locate(source: Source) -> "Path | pd.DataFrame":
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not str(source) or not path.exists():
            raise InputError(f"{str(source)!r} does not exist. Give a folder of images or a table file.")
        return path.absolute()
    import pandas as pd

    if not isinstance(source, pd.DataFrame):
        raise InputError(
            f"The data must be a folder, a table file or a DataFrame, got {type(source).__name__}."
        )
    return source


def _folder_rows(folder: Path, label: str | None, groups: str, notes: list[str]) -> _Rows:
    layout = read_layout(folder, label, notes)
    if groups == "none":
        photos = Photos(None, "--groups none was given")
    else:
        photos = photos_from_paths(layout.names, groups, layout.labels)
    if groups == "auto" and photos.keys and layout.surfaces:
        photos = Photos(list(zip(layout.surfaces, photos.keys, strict=True)), f"surface and {photos.origin}")
    return _Rows(layout.names, layout.labels, layout.parts, photos, [folder / name for name in layout.names])


def _table_rows(
    source: "Path | pd.DataFrame", label: str | None, groups: str, notes: list[str], columns: Sequence[str]
) -> _Rows:
    from pavesearch.data.tables import read_table

    table = read_table(source, label, groups, notes, columns)
    if table.files and not table.features:
        paths = _find_files(source.parent if isinstance(source, Path) else Path.cwd(), table.files)
        return _Rows(table.names, table.labels, table.parts, table.photos, paths)
    if table.files:
        notes.append(
            f"The features are the columns {listed(list(table.features))}. "
            "To use the images themselves, leave only file names and labels in the table."
        )
    return _Rows(table.names, table.labels, table.parts, table.photos, table.features)


def _find_files(folder: Path, names: Sequence[str]) -> list[Path]:
    """Each name is a path from the table's folder, or the name of exactly one image somewhere below it."""
    paths = [folder / name for name in names]
    lost = [row for row, path in enumerate(paths) if not path.is_file()]
    below: dict[str, list[str]] = {}
    for name in list_images(folder)[0] if lost else []:
        file = tidy(name.rpartition("/")[2]).casefold()
        for key in (file, file.rpartition(".")[0]):
            below.setdefault(key, []).append(name)
    for row in lost:
        *parents, file = tidy(names[row]).casefold().split("/")
        # A class folder in the name must agree: crack/1.jpg is not non-crack/1.jpg.
        found = [
            name
            for name in below.get(file, [])
            if not parents or tidy((folder / name).parent.name).casefold() == parents[-1]
        ]
        if len(found) > 1:
            raise InputError(f"{names[row]} could be {' or '.join(found[:2])}. Give paths from {folder}.")
        if found:
            paths[row] = folder / found[0]
    return paths
