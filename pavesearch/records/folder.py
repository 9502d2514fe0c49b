"""Where each record of a study lies, and how it is read and written."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import filelock
import numpy as np
import orjson
import pydantic

from pavesearch.errors import InputError
from pavesearch.records.files import file_stem, read_arrays, write_arrays, write_atomically
from pavesearch.records.runs import Predictions, RunResult
from pavesearch.records.spec import FORMAT_VERSION, Record, StudyFile
from pavesearch.records.state import State

R = TypeVar("R", bound=Record)

LOCK_NAME = ".lock"


class StudyFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self.study_file = self.path / "study.json"
        self.journal = self.path / "journal.jsonl"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. The system releases the lock when its holder dies, however it dies."""
        if "working_dir_files" in self.path.parts:
            raise InputError("Ray deletes a job's working directory. Give --out an absolute path outside it.")
        if self._holds_something_else():
            raise InputError(f"{self.path} exists and is not a study folder. Choose another --out.")
        existed = self.path.exists()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path / LOCK_NAME, blocking=False).acquire()
        except filelock.Timeout:
            raise InputError(f"Another process is writing to {self.path}. Wait for it to end.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        with lock:
            try:
                yield
            finally:
                if not existed and not self.study_file.exists():  # refused before it began
                    (self.path / LOCK_NAME).unlink(missing_ok=True)
                    with suppress(OSError):
                        self.path.rmdir()

    def _holds_something_else(self) -> bool:
        if not self.path.exists() or self.study_file.exists():
            return False
        return not self.path.is_dir() or any(not entry.name.startswith(".") for entry in self.path.iterdir())

    def read_study(self) -> StudyFile:
        return self._read_versioned(StudyFile, FORMAT_VERSION)

    def _read_versioned(self, kind: type[R], newest: int) -> R:
        if not self.study_file.is_file():
            raise InputError(f"{self.path} is not a study folder: it has no {self.study_file.name}.")
        try:
            stored = orjson.loads(self.study_file.read_bytes())
            if stored["format"] > newest:
                raise InputError(
                    f"{self.path} has format {stored['format']}, but this pavesearch reads up to "
                    f"format {newest}. Upgrade pavesearch."
                )
            return kind.model_validate(stored)
        except (orjson.JSONDecodeError, pydantic.ValidationError, KeyError, TypeError) as error:
            raise InputError(f"{self.study_file} is damaged.") from error

    def write_study(self, study: Record) -> None:
        write_atomically(self.study_file, study.model_dump_json(indent=2))

    def read_state(self) -> State:
        path = self.path / "state.json"
        if not path.exists():
            return State(status="interrupted", heartbeat=0)
        return State.model_validate_json(path.read_bytes()).as_of_now()

    def write_state(self, state: State) -> None:
        write_atomically(self.path / "state.json", state.model_dump_json())

    def read_rows(self) -> dict[str, np.ndarray]:
        """The `names`, `labels` and `groups` of the dataset's rows."""
        return read_arrays(self.path / "rows.npz")

    def write_rows(self, names: list[str], labels: np.ndarray, groups: np.ndarray) -> None:
        write_arrays(self.path / "rows.npz", names=np.array(names), labels=labels, groups=groups)

    def read_splits(self) -> np.ndarray:
        """A (repeats, rows) array: -1 for a test row, else the fold that validates on that row."""
        path = self.path / "splits.npz"
        return read_arrays(path)["folds"] if path.exists() else np.empty((0, 0), np.int16)

    def write_splits(self, folds: np.ndarray) -> None:
        write_arrays(self.path / "splits.npz", folds=folds.astype(np.int16))

    def _run_path(self, arm: str, repeat: int, suffix: str) -> Path:
        return self.path / "runs" / f"{file_stem(arm)}-{repeat}{suffix}"

    def read_runs(self) -> list[RunResult]:
        """The finished runs, in no particular order."""
        runs = []
        for path in (self.path / "runs").glob("[!.]*.json"):
            try:
                runs.append(RunResult.model_validate_json(path.read_bytes()))
            except pydantic.ValidationError as error:
                raise InputError(f"{path} is damaged. Delete it and run the study again.") from error
        return runs

    def read_predictions(self, arm: str, repeat: int) -> Predictions:
        return Predictions(**read_arrays(self._run_path(arm, repeat, ".npz")))

    def write_run(self, result: RunResult, predictions: Predictions) -> None:
        # The JSON file marks the run as finished, so it comes last.
        path = self._run_path(result.arm, result.repeat, ".npz")
        write_arrays(path, rows=predictions.rows, scores=predictions.scores)
        write_atomically(path.with_suffix(".json"), result.model_dump_json())
