"""The labelled data of a study."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from pavesearch.data.text import name_key
from pavesearch.hashing import stable_key


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """Images or table rows, each with a class and a group. The other kind's fields are empty."""

    source: str
    kind: Literal["images", "table"]
    classes: tuple[str, ...]
    labels: np.ndarray  # positions in `classes`
    names: list[str]  # relative paths, or row ids
    groups: np.ndarray  # source photos joined with copies: the unit that is never split
    grouping: str = ""
    notes: list[str] = field(default_factory=list)
    copies: list[list[int]] = field(default_factory=list)  # sets of rows with the same content
    fixed_test: np.ndarray | None = None

    table: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    columns: list[str] = field(default_factory=list)

    paths: list[Path] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    sizes: np.ndarray = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))  # width, height

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Dataset({self.source!r}, {self.kind}, {len(self)} rows, classes={self.classes})"

    @cached_property
    def fingerprint(self) -> str:
        """Identifies content, labels, groups and ready-made split, wherever and however they are stored."""
        content = hashlib.sha256("".join(self.digests).encode())
        # Spreadsheets keep 15 digits, so the last bits of a value do not survive being saved again.
        for column in self.table.T:
            mantissa, exponent = np.frexp(column)
            content.update(np.ldexp(mantissa.astype(np.float32).astype("<f8"), exponent).tobytes())
        for numbers in (self.labels, self.groups, self.fixed_test):
            if numbers is not None:
                content.update(numbers.astype("<i8").tobytes())
        return stable_key(self.kind, [name_key(name) for name in self.classes], content.hexdigest())
