"""Whether a study is running, and how far it has come. The writer refreshes this every few seconds."""

import time
from dataclasses import dataclass
from typing import Literal

from pavesearch.records.spec import Record

HEARTBEAT_SECONDS = 2.0
LAPSE_SECONDS = 15.0

Status = Literal["running", "finished", "interrupted", "failed"]


@dataclass
class ArmProgress:
    trials: int = 0
    planned_trials: int = 0
    failed_trials: int = 0
    runs: int = 0
    best: float | None = None  # the best cross-validation score of its last stage, in any repeat

    def offer(self, score: float) -> None:
        self.best = score if self.best is None else max(self.best, score)


class State(Record):
    status: Status
    heartbeat: float  # seconds since the epoch
    arms: dict[str, ArmProgress] = {}
    error: str | None = None

    def as_of_now(self) -> "State":
        """A killed writer cannot say so: a study whose heartbeat has lapsed counts as interrupted."""
        lapsed = self.status == "running" and time.time() - self.heartbeat > LAPSE_SECONDS
        return self.model_copy(update={"status": "interrupted"}) if lapsed else self
