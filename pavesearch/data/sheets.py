"""Any table file or DataFrame as named columns of text or numbers, without titles and empty rows."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pavesearch.data.limits import MAX_CELLS, MAX_TABLE_BYTES, check_limit, check_table_shape
from pavesearch.data.text import name_key, tidy
from pavesearch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_DELIMITERS = "\t;|,"
_HEAD_ROWS = 50
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """Columns are float64 where the file stores fractions, else trimmed text. Empty cells are null."""

    columns: dict[str, pa.Array]
    rows: np.ndarray  # each row's number as a spreadsheet shows it

    def find(self, name: str) -> str | None:
        if name in self.columns:
            return name
        return next((column for column in self.columns if name_key(column) == name_key(name)), None)

    def text(self, column: str) -> list[str]:
        return pc.fill_null(pc.cast(self.columns[column], pa.string()), "").to_pylist()


def read_sheet(source: "Path | pd.DataFrame") -> Sheet:
    if not isinstance(source, Path):
        return _read_frame(source)
    suffix = source.suffix.lower()
    if suffix not in _TEXT + _WORKBOOKS + _PARQUET:
        raise InputError("Not a folder of images, nor a CSV, TSV, xlsx or Parquet table.")
    try:
        check_limit(source.stat().st_size, MAX_TABLE_BYTES, "bytes", "Keep fewer rows or columns")
        reader = _read_text if suffix in _TEXT else _read_workbook if suffix in _WORKBOOKS else _read_parquet
        return reader(source)
    except (OSError, csv.Error, zipfile.BadZipFile, NotImplementedError, pa.ArrowException) as error:
        raise InputError(f"Cannot be read as a table ({tidy(str(error))[:200]}).") from error


def _read_frame(frame: "pd.DataFrame") -> Sheet:
    check_table_shape(*frame.shape)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [
        pa.array(column if column.dtype.kind == "f" else column.astype("string"), from_pandas=True)
        for _, column in frame.items()
    ]
    return _clean([str(name) for name in frame.columns], columns, np.arange(len(frame)) + 1)


def _read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        check_table_shape(file.metadata.num_rows, file.metadata.num_columns)
        return _read_frame(file.read().to_pandas())


def _read_workbook(path: Path) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(unpacked, MAX_TABLE_BYTES, "unpacked bytes", "Save the table as CSV or Parquet")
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
    check_table_shape(tab.height - 1, tab.width)
    grid = tab.to_python(skip_empty_area=False)
    header = _find_header([[_cell_text(cell) for cell in row] for row in grid[:_HEAD_ROWS]])
    body = grid[header + 1 :]
    columns = [pa.array([_cell_text(cell) for cell in cells]) for cells in zip(*body, strict=True)]
    return _clean([_cell_text(cell) for cell in grid[header]], columns, np.arange(len(body)) + header + 2)


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    # The exponent keeps a stored 1.234 from being read as thousands beside text with decimal commas.
    return str(int(cell)) if cell.is_integer() else re.sub(r"\.\d{3}$", r"\g<0>e0", repr(cell))


def _read_text(path: Path) -> Sheet:
    import charset_normalizer
    import pyarrow.csv

    _check_text_size(path)
    decoded = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1).best()
    if decoded is None:
        raise InputError("Not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    text = str(decoded).lstrip("\ufeff").rstrip("\x1a")
    lines = [line[0] for line in islice(re.finditer(r"[^\r\n]*(?:\r\n?|\n|$)", text), _HEAD_ROWS)]
    heads = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in _DELIMITERS}
    delimiter = max(heads, key=lambda mark: _usual_width(heads[mark])[1])
    header = _find_header(heads[delimiter])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    names = next(islice(reader, header, None))
    body = text[sum(map(len, lines[: reader.line_num])) :].encode()
    del text, decoded
    width = _usual_width(heads[delimiter][header + 1 :])[0] or len(names)
    check_table_shape(body.count(b"\n"), width)
    if width == len(names) + 1 and all(row[-1] for row in heads[delimiter][header + 1 :] if row):
        names.insert(0, "")  # R leaves out the header of its row names
    if not body.strip():
        raise InputError("The table has no rows.")

    skipped: list[int] = []
    ragged: list[str] = []

    def skip_or_refuse(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f'{delimiter}" \t') and not row.text.startswith("#"):
            ragged.append(f"Row {row.number + header + 1} has {row.actual_columns} cells, the others {width}")
        skipped.append(row.number - 1)
        return "error" if ragged else "skip"

    numbered = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=numbered, use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_or_refuse,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            raise InputError(f"{ragged[0]}. Complete or remove it.") from error
        raise
    rows = np.delete(np.arange(len(table) + len(skipped)), skipped) + header + 2
    return _clean(names, table.columns, rows)


def _check_text_size(path: Path) -> None:
    """Count line ends and delimiters a block at a time, so that an oversized file is never held whole."""
    counts: Counter[int] = Counter()
    with path.open("rb") as file:
        while block := file.read(2**22):
            counts.update({mark: block.count(mark) for mark in f"\n{_DELIMITERS}".encode()})
    check_table_shape(counts.pop(ord("\n"), 0) - 1, 1)
    check_limit(max(counts.values(), default=0), MAX_CELLS, "cells", "Keep fewer rows or columns")


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells in rows that have several, and how many rows have it."""
    return (Counter(len(row) for row in rows if len(row) > 1).most_common(1) or [(0, 0)])[0]


def _find_header(rows: list[list[str]]) -> int:
    """The first row that is nearly as full as the fullest: titles above it fill a cell or two."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    filled = [[] if len(row) > 1 and row[0].startswith("# ") else row for row in filled]
    fullest = max(map(len, filled), default=0)
    if fullest < 2:
        raise InputError("Found no table of two or more columns, parted by commas, semicolons or tabs.")
    header = next(number for number, row in enumerate(filled) if len(row) >= max(2, 0.75 * fullest - 0.5))
    below = filled[header + 1] if header + 1 < len(filled) else []
    if len(below) > len(filled[header]) and not any(map(_NUMBER.fullmatch, below)):
        header += 1
    numbers = [cell for cell in filled[header] if _NUMBER.fullmatch(cell)]
    counts_up = (
        len(numbers) > 1 and all(map(str.isdigit, numbers)) and (np.diff(np.array(numbers, float)) == 1).all()
    )
    recurs = sum(row[-1:] == filled[header][-1:] and row != filled[header] for row in filled[header:]) > 0
    if recurs or (2 * len(numbers) > len(filled[header]) and not counts_up):
        raise InputError(f"Row {header + 1} holds values, not column names. Add a header row.")
    return header


def _clean(header: list[str], cells: Sequence[pa.Array | pa.ChunkedArray], rows: np.ndarray) -> Sheet:
    columns: dict[str, pa.Array] = {}
    empty, repeats_header = np.ones(len(rows), dtype=bool), np.ones(len(rows), dtype=bool)
    for position, column in enumerate(cells):
        title = tidy(header[position]) if position < len(header) else ""
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        if pa.types.is_floating(column.type):
            column = pc.cast(column, pa.float64())
            repeats_header[:] = False
        else:
            column = pc.utf8_trim(pc.cast(column, pa.string()), ' \t\r\n"\xa0\u202f\u200b\ufeff')
            repeats_header &= np.asarray(pc.fill_null(pc.equal(column, title), False))
            column = pc.if_else(pc.equal(column, ""), None, column)
        if not title and column.null_count == len(column):
            continue
        name = title or f"Unnamed: {position}"
        if name in columns:
            raise InputError(f"Two columns are called {name!r}. Rename or remove one.")
        columns[name] = column
        empty &= np.asarray(column.is_null())
    kept = ~(empty | repeats_header)
    if not kept.any():
        raise InputError("The table has no rows.")
    if not kept.all():
        columns = {name: column.filter(kept) for name, column in columns.items()}
    return Sheet(columns, rows[kept])
