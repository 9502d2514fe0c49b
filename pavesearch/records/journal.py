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
    rungs: NotRequired[list[float]]  # in a race: its score on each fold, or at each length of training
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
                raise InputError(
                    f"Line {number} of {path} is damaged. Delete it to redo its trial."
                ) from error


class JournalWriter:
    """Unbuffered: once `append` returns, killing this process cannot lose the trial."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._fault: OSError | None = None
        with path.open("rb") as lines:
            self._file.truncate(sum(len(line) for line in lines if line.endswith(b"\n")))

    def append(self, trial: Trial) -> None:
        # After half a line, as on a full disk, anything more would damage the middle of the file.
        if self._fault:
            raise self._fault
        line = orjson.dumps(trial, option=orjson.OPT_APPEND_NEWLINE)
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            self._fault = error
            raise

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())
