"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from pavesearch.data.limits import MAX_TABLE_BYTES, check_limit, check_table_shape
from pavesearch.data.sheets.sheet import HEAD_ROWS, Sheet, find_header, tidy_sheet
from pavesearch.errors import InputError

_BLOCK_BYTES = 2**22
_CELL_ADDRESS = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"')
# The reader gives memory to every cell up to the farthest one, filled or not.
_HARMLESS_SPAN = 2_000_000
_MOST_CELLS_PER_VALUE = 50


def read_workbook(path: Path) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        _check_archive(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            shown = [tab.name for tab in book.sheets_metadata if tab.visible == SheetVisibleEnum.Visible]
            tabs = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
    except CalamineError as error:
        raise InputError(f"Cannot be read as a workbook ({error}).") from error
    if not tabs:
        raise InputError("The workbook has no visible sheet.")
    # A cover page or a legend is much smaller than the data; two tables of like size are a choice.
    tab, *others = sorted(tabs, key=lambda tab: -tab.height * tab.width)
    if others and others[0].width >= tab.width > 0 and others[0].height > max(tab.height / 10, 5):
        raise InputError(f"The sheets {tab.name!r} and {others[0].name!r} both hold a table. Keep only one.")
    check_table_shape(tab.height - HEAD_ROWS, tab.width)
    grid = tab.to_python(skip_empty_area=False, empty_as_none=True)
    header = find_header([[_text(cell) for cell in row] for row in grid[:HEAD_ROWS]])
    body = grid[header + 1 :]
    columns = [_column(cells) for cells in zip(*body, strict=True)]
    return tidy_sheet([_text(cell) for cell in grid[header]], columns, np.arange(len(body)) + header + 2)


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(unpacked, MAX_TABLE_BYTES, "unpacked bytes", "Save the table as CSV or Parquet")
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as xml:
                    _check_worksheet(xml)


def _check_worksheet(xml: IO[bytes]) -> None:
    """Count values a block at a time, and never too many. A sheet's stated size includes mere formatting."""
    rows = columns = values = 0
    last_row, last_column = b"0", b""
    while block := xml.read(_BLOCK_BYTES):
        for row in block.split(b"</row>"):
            if count := row.count(b"</v>") + row.count(b"</is>"):
                rows, columns, values = rows + 1, max(columns, count), values + count
                last_value = max(row.rfind(b"</v>"), row.rfind(b"</is>"))
                if address := _CELL_ADDRESS.match(row, row.rfind(b"<c ", 0, last_value)):
                    last_row = address[2]
                    if (len(address[1]), address[1]) > (len(last_column), last_column):
                        last_column = address[1]
        rows -= 1  # the next block may continue the last one
        check_table_shape(0, columns)
        check_table_shape(rows - HEAD_ROWS, 1)
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(last_column[::-1]))
    if int(last_row) * width > max(_HARMLESS_SPAN, _MOST_CELLS_PER_VALUE * values):
        raise InputError(
            f"A nearly empty sheet has values as far out as row {last_row.decode()} and column "
            f"{last_column.decode()}. Clear the cells that lie outside the table."
        )


def _column(cells: Sequence[object]) -> pa.Array:
    if set(map(type, cells)) <= {float, type(None)}:
        numbers = np.array(cells, dtype=float)
        # Whole numbers may be labels or file names, which a float would spell with an exponent.
        if np.any(numbers % 1 > 0):
            return pa.array(numbers)
    return pa.array([_text(cell) for cell in cells])


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    # The exponent keeps a stored 1.234 from being read as thousands beside text with decimal commas.
    return str(int(cell)) if cell.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>e0", repr(cell))
