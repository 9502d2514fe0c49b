"""Tables whose columns have names and types already: Parquet files and DataFrames."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pavesearch.data.limits import MAX_TABLE_BYTES, check_limit, check_table_shape
from pavesearch.data.sheets.sheet import Sheet, tidy_sheet
from pavesearch.data.text import listed

if TYPE_CHECKING:
    import pandas as pd


def read_frame(frame: "pd.DataFrame") -> Sheet:
    check_table_shape(*frame.shape)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [
        pa.array(column if column.dtype.kind == "f" else column.astype("string"), from_pandas=True)
        for _, column in frame.items()
    ]
    return tidy_sheet([str(name) for name in frame.columns], columns, np.arange(len(frame)) + 1)


def read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet

    with path.open("rb") as file:
        facts = pyarrow.parquet.read_metadata(file)
        check_table_shape(facts.num_rows, facts.num_columns)
        _check_unpacked(sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups)))
        schema = facts.schema.to_arrow_schema()
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        # Text stays a dictionary until it is known how long it is when written out.
        table = pyarrow.parquet.ParquetFile(file, metadata=facts, read_dictionary=flat).read(flat)
    _check_unpacked(sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks))
    cells = [(name, _cells(column)) for name, column in zip(table.column_names, table.columns, strict=True)]
    names = [name for name, column in cells if column is not None]
    columns = [column for _, column in cells if column is not None]
    sheet = tidy_sheet(names, columns, np.arange(facts.num_rows) + 1)
    if skipped := [repr(name) for name in sorted({*schema.names} - {*names})]:
        sheet.notes.append(
            f"Ignored {listed(skipped)}: lists or bytes. Give each number a column of its own."
        )
    return sheet


def _check_unpacked(size: int) -> None:
    check_limit(size, MAX_TABLE_BYTES, "unpacked bytes", "Keep fewer rows or columns")


def _text_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type):
        return 0
    return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices), min_count=0).as_py()


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """None for what is neither numbers nor text."""
    if pa.types.is_floating(column.type):
        return column
    try:
        text = pc.cast(column, pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return pc.utf8_capitalize(text) if pa.types.is_boolean(column.type) else text  # as pandas spells them
