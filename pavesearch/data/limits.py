"""The largest input that is accepted."""

from pavesearch.errors import InputError

MAX_PIXELS = 150_000_000
MAX_IMAGE_BYTES = 2**30
MAX_ROWS = 1_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 100_000_000
MAX_TABLE_BYTES = 2**30
MAX_CLASSES = 100


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    """Counting may stop as soon as the limit is passed."""
    if count > limit:
        raise InputError(f"More {what} than the limit of {limit:,}: at least {count:,}. {remedy}.")


def check_table_shape(rows: int, columns: int) -> None:
    check_limit(columns, MAX_COLUMNS, "columns", "Keep fewer features")
    check_limit(rows, MAX_ROWS, "rows", "Use a sample of the rows")
    check_limit(rows * columns, MAX_CELLS, "cells", "Keep fewer rows or columns")
