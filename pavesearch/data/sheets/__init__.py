"""Any table file or DataFrame as named columns of text or numbers, without titles and empty rows."""

import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from pavesearch.data.limits import MAX_TABLE_BYTES, check_limit
from pavesearch.data.sheets.delimited import read_delimited
from pavesearch.data.sheets.sheet import Sheet
from pavesearch.data.sheets.typed import read_frame, read_parquet
from pavesearch.data.sheets.workbook import read_workbook
from pavesearch.data.text import tidy
from pavesearch.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Sheet", "read_sheet"]

_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
}


def read_sheet(source: "Path | pd.DataFrame") -> Sheet:
    if not isinstance(source, Path):
        return read_frame(source)
    if (reader := _READERS.get(source.suffix.lower())) is None:
        raise InputError("Not a folder of images, nor a CSV, TSV, xlsx or Parquet table.")
    try:
        check_limit(source.stat().st_size, MAX_TABLE_BYTES, "bytes", "Keep fewer rows or columns")
        return reader(source)
    except (OSError, zipfile.BadZipFile, zlib.error, NotImplementedError, pa.ArrowException) as error:
        raise InputError(f"Cannot be read as a table ({tidy(str(error))[:200]}).") from error
