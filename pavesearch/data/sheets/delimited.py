"""CSV, TSV and their dialects."""

import csv
import math
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pavesearch.data.limits import MAX_CELLS, check_limit, check_table_shape
from pavesearch.data.sheets.sheet import HEAD_ROWS, Sheet, find_header, tidy_sheet
from pavesearch.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_DELIMITERS = "\t;|,"
_BLOCK_BYTES = 2**22


def read_delimited(path: Path) -> Sheet:
    import charset_normalizer

    _check_size(path)
    # No threshold: a table of numbers and accented labels looks nothing like prose.
    decoded = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf
    ).best()
    if decoded is None or "\0" in str(decoded)[:2]:
        raise InputError("Not text in UTF-8, Windows-1252 or marked UTF-16. Save it as CSV UTF-8.")
    text, encoding = str(decoded).lstrip("\ufeff").rstrip("\x1a"), decoded.encoding
    lines = [line[0] for line in islice(re.finditer(r"[^\r\n]*(?:\r\n?|\n|$)", text), HEAD_ROWS)]
    heads = {mark: _cells(lines, mark) for mark in _DELIMITERS}
    delimiter = max(heads, key=lambda mark: _usual_width(heads[mark])[1])
    header = find_header(heads[delimiter])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    names = next(islice(reader, header, None))
    body = text[sum(map(len, lines[: reader.line_num])) :].encode()
    del text, decoded
    width = _usual_width(heads[delimiter][header + 1 :])[0] or len(names)
    if width == len(names) + 1 and all(row[-1] for row in heads[delimiter][header + 1 :] if row):
        names.insert(0, "")  # R leaves out the header of its row names
    if not body or body.isspace():
        raise InputError("The table has no rows.")
    table, rows = _parse(body, delimiter, width, first_row=header + 2)
    if b'"' in body:
        _check_quotes(table, rows, delimiter)
    del body
    sheet = tidy_sheet(names, table.columns, rows)
    if encoding == "cp1252":
        sheet.notes.append("Read as Windows-1252. If letters look wrong, save the table as CSV UTF-8.")
    return sheet


def _check_size(path: Path) -> None:
    """Count a block at a time, and never too many, so that an oversized file is not held whole."""
    marks, rows = _DELIMITERS.encode(), -HEAD_ROWS
    delimiters: Counter[int] = Counter()
    with path.open("rb") as file:
        for line in re.sub(rb'"[^"\r\n]*"', b"", file.read(_BLOCK_BYTES)).splitlines()[:HEAD_ROWS]:
            check_table_shape(0, next(filter(None, map(line.rstrip(marks).count, marks)), 0))
        file.seek(0)
        while block := file.read(_BLOCK_BYTES):
            # Lines with something in them, less one that the next block may continue.
            rows += len(block.translate(None, marks + b' "\0\v\f').split()) - 1
            delimiters.update({mark: block.count(mark) for mark in marks})
            check_table_shape(rows, 1)
            check_limit(max(delimiters.values()), MAX_CELLS, "cells", "Keep fewer rows or columns")


def _cells(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # under the wrong delimiter, a long line is one overlong cell
        return []


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells in rows that have several, and how many rows have it."""
    return (Counter(len(row) for row in rows if len(row) > 1).most_common(1) or [(0, 0)])[0]


def _parse(body: bytes, delimiter: str, width: int, first_row: int) -> tuple[pa.Table, np.ndarray]:
    """Columns of text, and each row's number. Comments and blank lines are skipped."""
    import pyarrow.csv

    skipped: list[int] = []
    ragged: list[str] = []

    def skip_or_refuse(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f'{delimiter}" \t') and not row.text.startswith("#"):
            ragged.append(f"Row {first_row + row.number - 1} has {row.actual_columns} cells")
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
            raise InputError(f"{ragged[0]}, the others {width}. Complete or remove it.") from error
        raise
    return table, np.delete(np.arange(len(table) + len(skipped)), skipped) + first_row


def _check_quotes(table: pa.Table, rows: np.ndarray, delimiter: str) -> None:
    """A quote that is never closed makes one cell of all the rows that follow."""
    for column in table.columns:
        broken = pc.or_(pc.match_substring(column, "\n"), pc.match_substring(column, "\r"))
        for place in np.flatnonzero(broken).tolist():
            cell = column[place].as_py()
            swallowed = sum(bool(line.strip()) for line in cell.splitlines()[1:])
            if swallowed and cell.count(delimiter) >= swallowed * (table.num_columns - 1):
                raise InputError(
                    f"Row {rows[place]} opens a quote that runs on into the next rows. Close or remove it."
                )
