"""Writing files so that a reader, or a crash, never meets half of one."""

import io
import os
import re
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pavesearch.errors import InputError
from pavesearch.hashing import stable_key

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which then takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with _replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_arrays(path: Path, **arrays: Any) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    write_atomically(path, buffer.getvalue())


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is missing or damaged.") from error


def file_stem(name: str) -> str:
    """A safe file name that is recognisable, and different for different names."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')[:60]}-{stable_key(name)[:8]}".lstrip("-")


def defused(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    text = {str(name): table[name].map(defused) for name in table.select_dtypes(exclude=["number", "bool"])}
    with _replacing(path) as partial:
        table.assign(**text).rename(columns=defused).to_csv(partial, index=False)
