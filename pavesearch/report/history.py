"""A journal as columns. Parameters and curves are parsed only for the trials that are asked for."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.json

from pavesearch.errors import InputError
from pavesearch.records.journal import Trial, read_journal

_SCHEMA = pa.schema(
    {"arm": pa.string(), "status": pa.string(), "error": pa.string(), "repeated": pa.bool_()}
    | dict.fromkeys(["repeat", "stage", "index", "generation", "feature_count", "size"], pa.int64())
    | dict.fromkeys(["score", "seconds"], pa.float64())
)
_OPTIONS = pyarrow.json.ParseOptions(explicit_schema=_SCHEMA, unexpected_field_behavior="ignore")


class History:
    """The finished lines of a journal. Given an `earlier` reading, only the new lines are parsed."""

    def __init__(self, journal: Path, earlier: "History | None" = None) -> None:
        text = journal.read_bytes() if journal.exists() else b""
        self._text: bytes = text[: text.rfind(b"\n") + 1]
        self._table: pa.Table = _SCHEMA.empty_table()
        self._sorted: dict[tuple[str, int], pd.DataFrame] = {}
        known = 0
        if earlier and self._text.startswith(earlier._text):
            self._table, known = earlier._table, len(earlier._text)
        if known < len(self._text):
            try:
                new = pyarrow.json.read_json(pa.py_buffer(self._text)[known:], parse_options=_OPTIONS)
            except pa.ArrowInvalid as error:
                for _ in read_journal(journal):  # names the line, unless it is valid JSON of the wrong kind
                    pass
                raise InputError(f"{journal} is damaged.") from error
            self._table = pa.concat_tables([self._table, new])

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row per trial, indexed by its line."""
        return self._table.to_pandas(categories=["arm", "status"])

    @cached_property
    def _stages(self) -> dict:
        return self.trials.groupby(["arm", "stage"], observed=True).indices

    def of_stage(self, arm: str, stage: int) -> pd.DataFrame:
        """One stage's trials, by repeat and index."""
        if (arm, stage) not in self._sorted:
            trials = self.trials.iloc[self._stages.get((arm, stage), [])]
            self._sorted[arm, stage] = trials.sort_values(["repeat", "index"])
        return self._sorted[arm, stage]

    @cached_property
    def _line_starts(self) -> np.ndarray:
        return np.r_[0, np.flatnonzero(np.frombuffer(self._text, np.uint8) == ord("\n")) + 1]

    def in_full(self, lines: Iterable[int]) -> list[Trial]:
        starts = self._line_starts
        return [orjson.loads(self._text[starts[line] : starts[line + 1]]) for line in lines]
