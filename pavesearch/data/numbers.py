"""Columns of text to numbers, with decimal points or commas."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pavesearch.data.sheets import Sheet
from pavesearch.errors import InputError

_MISSING = r"(?i)^(?:n/?a|n\.a\.|nan|null|none|<na>|missing|[-–—?.]|--|\\N|#N/A|#[A-Z/0]+[!?])$"
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_GAPS = " '’\u00a0\u202f\u2009"
_THOUSANDS = {".": "," + _GAPS, ",": "." + _GAPS}
_SPELLINGS = {
    mark: rf"(?i)^[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{gaps}]\d{{3}})+)(?:[{mark}]\d*)?"
    rf"|[{mark}]\d+|inf|infinity)(?:e[-+]?\d+)?[{_GAPS}]?%?$"
    for mark, gaps in _THOUSANDS.items()
}


def read_numbers(sheet: Sheet, names: Iterable[str]) -> dict[str, np.ndarray]:
    """The named columns that hold numbers, as float64 with NaN for empty cells. Text columns are left out."""
    names = list(names)
    numbers = {name: plain for name in names if (plain := _plain(sheet.columns[name])) is not None}
    spelled = {name: _normalised(sheet.columns[name]) for name in names if name not in numbers}
    marks = {name: found for name, cells in spelled.items() if (found := _decimal_marks(sheet, name, cells))}
    if marks:
        # 1.234 and 1,234 can be read both ways; the table's other columns say which is meant.
        spelled |= {
            name: sheet.columns[name] for name in numbers if pa.types.is_string(sheet.columns[name].type)
        }
        marks |= {
            name: _decimal_marks(sheet, name, _normalised(spelled[name]))
            for name in numbers
            if name in spelled
        }
        certain = {found for found in marks.values() if len(found) == 1}
        for name, found in marks.items():
            mark = found if len(found) == 1 else next(iter(certain)) if len(certain) == 1 else None
            numbers[name] = _parse(
                _normalised(spelled[name]), mark or _default_mark(sheet, name, spelled[name])
            )
    for name, values in numbers.items():
        if np.isinf(values).any():
            row = sheet.rows[np.isinf(values).argmax()]
            raise InputError(f"Row {row} of column {name!r} is infinite. Give a number, or empty the cell.")
    # One bit pattern for zero and one for NaN, so that equal rows have equal bytes.
    return {
        name: np.where(np.isnan(numbers[name]), np.nan, numbers[name] + 0.0)
        for name in names
        if name in numbers
    }


def _plain(cells: pa.Array) -> np.ndarray | None:
    try:
        return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _normalised(cells: pa.Array) -> pa.Array:
    cells = pc.if_else(pc.match_substring_regex(cells, _MISSING), None, cells)
    words = pc.index_in(pc.utf8_lower(cells), pa.array(list(_WORDS)))
    if words.null_count == cells.null_count:
        return pa.array(list(_WORDS.values())).take(words)
    return pc.replace_substring(cells, "−", "-")


def _decimal_marks(sheet: Sheet, name: str, cells: pa.Array) -> str:
    """The marks with which every cell is a number: none for a column of text."""
    fits = {mark: pc.match_substring_regex(cells, pattern) for mark, pattern in _SPELLINGS.items()}
    counts = {mark: pc.sum(fit, min_count=0).as_py() for mark, fit in fits.items()}
    filled = len(cells) - cells.null_count
    best = max(counts, key=counts.__getitem__)
    if filled / 2 <= counts[best] < filled:
        row = pc.index(fits[best], False).as_py()
        raise InputError(
            f"Row {sheet.rows[row]} of column {name!r} holds {cells[row].as_py()[:40]!r} among numbers "
            f"like {cells.filter(fits[best])[0]}. Correct or empty the cell, or remove the column."
        )
    return "".join(mark for mark, count in counts.items() if count == filled)


def _default_mark(sheet: Sheet, name: str, cells: pa.Array) -> str:
    if (row := pc.index(pc.match_substring(cells, ","), True).as_py()) >= 0:
        raise InputError(
            f"Row {sheet.rows[row]} of column {name!r} holds {cells[row].as_py()!r}, where the comma "
            "may mark decimals or thousands. Save the table with decimal points and no thousands marks."
        )
    return "."


def _parse(cells: pa.Array, mark: str) -> np.ndarray:
    digits = pc.replace_substring(pc.replace_substring_regex(cells, f"[%{_THOUSANDS[mark]}]", ""), mark, ".")
    values = pc.cast(digits, pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.asarray(pc.fill_null(pc.ends_with(cells, "%"), False)), values / 100, values)
