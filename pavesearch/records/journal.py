"""The journal: one line of JSON per trial, in order of arrival. One writer; readers take no lock."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

import orjson

from pavesearch.errors import InputError


class Trial(TypedDict):
    arm: str
    repeat: int
    stage: int
    index: int
    generation: int
    status: Literal["ok", "stopped", "failed"]
    score: float | None  # the mean over folds; higher is better
    seconds: float  # of fitting and scoring; a memoised trial carries its original's
    params: dict[str, Any]
    repeated: bool  # this stage had proposed the same candidate before
    feature_count: int
    size: int  # numbers that the fitted model stores, averaged over folds
    error: NotRequired[str]
    curves: NotRequired[dict[str, list[float]]]


def read_journal(path: Path) -> Iterator[Trial]:
    """Yield every finished line. The last one may still be on its way, or have been cut by a crash."""
    if not path.exists():
        return
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            if not line.endswith(b"\n"):
                return
            try:
                yield orjson.loads(line)
            except orjson.JSONDecodeError as error:
                raise InputError(f"Line {number} of {path} is damaged. Delete it to redo its trial.") from error


class JournalWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._lines: list[bytes] = []
        self._drop_unfinished_line()

    def _drop_unfinished_line(self) -> None:
        self._file.seek(0)
        with open(self._file.fileno(), "rb", closefd=False) as lines:
            self._file.truncate(sum(len(line) for line in lines if line.endswith(b"\n")))

    def append(self, trial: Trial) -> None:
        self._lines.append(orjson.dumps(trial, option=orjson.OPT_APPEND_NEWLINE))

    def flush(self) -> None:
        """Hand the appended lines to the system, after which killing this process cannot lose them."""
        pending, self._lines = b"".join(self._lines), []
        while pending:
            pending = pending[self._file.write(pending) :]

    def close(self) -> None:
        with self._file:
            self.flush()
            os.fsync(self._file.fileno())
