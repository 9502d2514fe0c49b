"""What each column of a table is for: label, group, split, file name, row id or feature."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pavesearch.data.groups import Photos, is_path_rule, photos_from_paths
from pavesearch.data.images import IMAGE_SUFFIXES
from pavesearch.data.labels import SPLIT_PARTS, encode_labels
from pavesearch.data.numbers import read_numbers
from pavesearch.data.row_ids import id_evidence, is_id_name
from pavesearch.data.sheets import Sheet, read_sheet
from pavesearch.data.text import listed, name_key, title_of
from pavesearch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_LABEL_NAMES = [
    r"(?:class ?)?labels?|class(?:es| ?name)?|target",
    r"category|(?:class|label|category) ?(?:id|idx|index|name)|.* (?:label|class)",
    r"(?:crack|distress|defect) ?type",
    r"y|type",
]
_GROUP_NAMES = [r"groups?(?: ?id)?", r"(?:source ?)?(?:photo|image)(?: ?(?:id|name|no|number))?|source"]
_SPLIT_NAME = r"split|set|subset|partition|part|usage|phase|fold"
_FILE_NAME = r"(?:(?:image|img|file|photo) ?)?(?:file|name|path|id)|image|img|photo"


@dataclass(frozen=True)
class Table:
    labels: list[str]
    names: list[str]
    files: list[str] | None
    parts: list[str] | None
    photos: Photos
    features: dict[str, np.ndarray]


@contextmanager
def naming(source: "Path | pd.DataFrame") -> Iterator[None]:
    """Put the table's name before whatever is found wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{title_of(source)}: {error}") from error


def read_table(
    source: "Path | pd.DataFrame", label: str | None, groups: str, notes: list[str], columns: Sequence[str]
) -> Table:
    sheet = read_sheet(source)
    notes.extend(sheet.notes)
    label_column = _require(sheet, label, "--label") if label else _find_label(sheet)
    labels = _read_labels(sheet, label_column)
    numbered = encode_labels(labels, [])[1]
    if not label:
        notes.append(f"The labels are column {label_column!r}.")
    free = [name for name in sheet.columns if name != label_column]
    split_column, parts = _find_split(sheet, free)
    file_column = next((name for name in free if _holds_files(sheet.columns[name])), None)
    photo_columns = [
        name for pattern in _GROUP_NAMES for name in _named(free, pattern) if name != file_column
    ]
    group_column = None
    if groups == "auto":
        repeating = (name for name in photo_columns if len(sheet.columns[name].unique()) < len(labels))
        group_column = next(repeating, None)
    elif groups != "none" and (sheet.find(groups) or not is_path_rule(groups)):
        group_column = _require(sheet, groups, "--groups")

    free = [name for name in free if name not in (split_column, file_column, group_column)]
    ids = [name for name in free if is_id_name(name) or name in photo_columns]
    features, id_column = _select_features(sheet, free, ids, numbered, notes, columns)
    if not features and not file_column:
        file_column = next((name for name in _named(free, _FILE_NAME) if name != id_column), None)
    if not features and not file_column:
        raise InputError(f"No column holds features or image file names. {' '.join(notes)}")

    files = [name.replace("\\", "/") for name in _filled(sheet, file_column)] if file_column else None
    if group_column:
        cells = sheet.text(group_column)
        key_of = {cell: name_key(cell) for cell in set(cells)}
        keys = [key_of[cell] or row for row, cell in enumerate(cells)]
        photos = Photos(keys, f"column {group_column!r}")
    elif groups == "none":
        photos = Photos(None, "--groups none was given")
    elif files:
        photos = photos_from_paths(files, groups, labels)
        if photos.keys is None and len(set(files)) < len(files):
            photos = Photos(files, f"column {file_column!r}")
    elif groups == "auto":
        photos = Photos(None, "no column names a source photo")
    else:
        raise InputError(f"--groups {groups!r} needs a column of file names. Give the name of a column.")
    names = files or (sheet.text(id_column) if id_column else [f"row {row}" for row in sheet.rows])
    return Table(labels, names, files, parts, photos, features)


def read_features(source: "Path | pd.DataFrame", columns: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Row names and the given columns of a table that needs no labels, as a saved model expects them."""
    with naming(source):
        sheet = read_sheet(source)
        found = [_require(sheet, column, "The model") for column in columns]
        numbers = read_numbers(sheet, found)
        if text := [repr(name) for name in found if name not in numbers]:
            raise InputError(f"The model needs numbers in {listed(text)}, where this table has text.")
    ids = (name for name, cells in sheet.columns.items() if _holds_files(cells) or is_id_name(name))
    names = sheet.text(column) if (column := next(ids, None)) else [f"row {row}" for row in sheet.rows]
    return names, np.column_stack([numbers[name] for name in found])


def _named(columns: Sequence[str], pattern: str) -> list[str]:
    return [name for name in columns if re.fullmatch(pattern, name_key(name))]


def _require(sheet: Sheet, name: str, asker: str) -> str:
    if (found := sheet.find(name)) is None:
        raise InputError(f"{asker} needs a column {name!r}, but the columns are {_columns(sheet)}.")
    return found


def _columns(sheet: Sheet) -> str:
    names = [repr(name) for name in sheet.columns]
    return ", ".join(names if len(names) <= 12 else [*names[:6], "...", *names[-4:]])


def _find_label(sheet: Sheet) -> str:
    for pattern in _LABEL_NAMES:
        if len(found := _named(list(sheet.columns), pattern)) > 1:
            raise InputError(f"The labels could be {' or '.join(map(repr, found))}. Name one with --label.")
        if found:
            return found[0]
    raise InputError(
        f"No column is called label, class or target. Name one of {_columns(sheet)} with --label."
    )


def _filled(sheet: Sheet, column: str) -> list[str]:
    cells = sheet.text(column)
    if "" in cells:
        raise InputError(
            f"Row {sheet.rows[cells.index('')]} has no {column!r}. Fill it in, or remove the row."
        )
    return cells


def _read_labels(sheet: Sheet, column: str) -> list[str]:
    labels = _filled(sheet, column)
    if unknown := next(
        (label for label in labels if label in ("NA", "N/A", "#N/A", "NaN", "nan", "NULL")), None
    ):
        row = sheet.rows[labels.index(unknown)]
        raise InputError(f"Row {row} has {unknown} for {column!r}. Give its class, or remove the row.")
    return pc.replace_substring_regex(labels, r"^(-?\d+)[.,]0+$", r"\1").to_pylist()


def _find_split(sheet: Sheet, free: list[str]) -> tuple[str | None, list[str] | None]:
    for column in _named(free, _SPLIT_NAME):
        cells = sheet.text(column)
        parts = {cell: SPLIT_PARTS.get(name_key(cell), "") for cell in set(cells)}
        if all(parts.values()):
            return column, [parts[cell] for cell in cells]
        if any(parts.values()) or name_key(column) == "split":
            row = next(row for row, cell in enumerate(cells) if not parts[cell])
            raise InputError(
                f"Row {sheet.rows[row]} of column {column!r} holds {cells[row]!r}. Write train, val or test."
            )
    return None, None


def _holds_files(cells: pa.Array) -> bool:
    if not pa.types.is_string(cells.type):
        return False
    head = cells[:100].drop_null().to_pylist()
    return bool(head) and all(cell.lower().endswith(IMAGE_SUFFIXES) for cell in head)


def _select_features(
    sheet: Sheet,
    free: list[str],
    ids: list[str],
    labels: np.ndarray,
    notes: list[str],
    columns: Sequence[str],
) -> tuple[dict[str, np.ndarray], str | None]:
    """The columns that are features, and one that names the rows. Says why each other one is ignored."""
    numbers = read_numbers(sheet, [name for name in free if name not in ids])
    features: dict[str, np.ndarray] = {}
    ignored: dict[str, list[str]] = {}
    ids, known = list(ids), set(map(name_key, columns))
    for name in free:
        if name in ids:
            reason = "an id, by its name"
        elif name not in numbers:
            reason = "text, not numbers"
        elif name_key(name) in known:
            features[name] = numbers[name]
            continue
        elif np.isnan(numbers[name]).all():
            reason = "empty"
        elif evidence := id_evidence(numbers[name], labels):
            reason = f"a row id, since {evidence}"
            ids.append(name)
        elif _restates(numbers[name], labels) and _named([name], "|".join([*_LABEL_NAMES, ".*code"])):
            reason = "the label again"
        else:
            features[name] = numbers[name]
            if _restates(numbers[name], labels):
                notes.append(f"Column {name!r} has one value per class. Remove it if it restates the label.")
            continue
        ignored.setdefault(reason, []).append(repr(name))
    notes.extend(f"Ignored {listed(names, 20)}: {reason}." for reason, names in ignored.items())
    unique = (name for name in ids if pc.count_distinct(sheet.columns[name]).as_py() == len(labels))
    return features, next(unique, None)


def _restates(values: np.ndarray, labels: np.ndarray) -> bool:
    by_class = np.empty(labels.max() + 1)
    by_class[labels] = values
    return bool((by_class[labels] == values).all()) and len(set(by_class)) == len(by_class) > 1
