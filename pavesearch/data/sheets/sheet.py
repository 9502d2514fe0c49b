"""What all table formats share: finding the header, and tidying the cells below it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pavesearch.data.limits import check_table_shape
from pavesearch.data.text import name_key, tidy
from pavesearch.errors import InputError

HEAD_ROWS = 50  # the header is one of these
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """Columns are float64 where the file stores fractions, else trimmed text. Empty cells are null."""

    columns: dict[str, pa.Array]
    rows: np.ndarray  # each row's number as a spreadsheet shows it
    notes: list[str] = field(default_factory=list)

    def find(self, name: str) -> str | None:
        return name if name in self.columns else self._by_key.get(name_key(name))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {name_key(column): column for column in reversed(self.columns)}

    def text(self, column: str) -> list[str]:
        return pc.fill_null(pc.cast(self.columns[column], pa.string()), "").to_pylist()


def find_header(rows: list[list[str]]) -> int:
    """The first row that is nearly as full as the fullest: titles above it fill a cell or two."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    filled = [[] if len(row) > 1 and row[0].startswith("# ") else row for row in filled]
    fullest = max(map(len, filled), default=0)
    if fullest < 2:
        raise InputError("Found no table of two or more columns, parted by commas, semicolons or tabs.")
    header = next(number for number, row in enumerate(filled) if len(row) >= max(2, 0.75 * fullest - 0.5))
    below = next((number for number in range(header + 1, len(filled)) if filled[number]), header)
    # Above a narrow table, a title with a comma in it is as full as the header.
    wider = len(filled[below]) > len(filled[header])
    set_apart = below > header + 1 and _heads_numbers(filled[below : below + 2])
    if (wider or set_apart) and not any(map(_NUMBER.fullmatch, filled[below])):
        header = below
    numbers = [cell for cell in filled[header] if _NUMBER.fullmatch(cell)]
    counts_up = (
        len(numbers) > 1 and all(map(str.isdigit, numbers)) and (np.diff(np.array(numbers, float)) == 1).all()
    )
    recurs = sum(row[-1:] == filled[header][-1:] and row != filled[header] for row in filled[header:]) > 0
    if recurs or (2 * len(numbers) > len(filled[header]) and not counts_up):
        raise InputError(f"Row {header + 1} holds values, not column names. Add a header row.")
    return header


def _heads_numbers(rows: list[list[str]]) -> bool:
    """Whether the second row has digits, in numbers or file names, where the first has none."""
    return [bool(re.search(r"\d", "".join(row))) for row in rows] == [False, True]


def tidy_sheet(header: list[str], cells: Sequence[pa.Array | pa.ChunkedArray], rows: np.ndarray) -> Sheet:
    columns: dict[str, pa.Array] = {}
    empty, repeats_header = np.ones(len(rows), dtype=bool), np.ones(len(rows), dtype=bool)
    for position, column in enumerate(cells):
        title = tidy(header[position]) if position < len(header) else ""
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        if pa.types.is_floating(column.type):
            column = pc.cast(column, pa.float64())
            column = pc.if_else(pc.is_nan(column), None, column)
        else:
            column = pc.utf8_trim(pc.cast(column, pa.string()), ' \t\r\n"\xa0\u202f\u200b\ufeff')
            column = pc.if_else(pc.equal(column, ""), None, column)
        if not title and column.null_count == len(column):
            continue
        name = title or f"Unnamed: {position}"
        if name in columns:
            raise InputError(f"Two columns are called {name!r}. Rename or remove one.")
        columns[name] = column
        empty &= np.asarray(column.is_null())
        is_text = pa.types.is_string(column.type)
        repeats_header &= is_text and np.asarray(pc.equal(pc.fill_null(column, ""), title))
    kept = ~(empty | repeats_header)
    if not kept.any():
        raise InputError("The table has no rows.")
    check_table_shape(int(kept.sum()), len(columns))
    if not kept.all():
        columns = {name: column.filter(kept) for name, column in columns.items()}
    return Sheet(columns, rows[kept])
