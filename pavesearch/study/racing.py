"""Giving up on candidates early. A generation climbs its rungs together, so the seed still decides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from pavesearch.models import Model
from pavesearch.study.candidates import Candidate

# In standard errors. Candidates share their folds, so differences between them vary less than scores do.
DEFAULT_MARGIN = 0.5
_EPOCHS = "epochs"
_HALVING_RATE = 3


class Race(ABC):
    rungs: int

    @abstractmethod
    def request(self, candidate: Candidate, rung: int) -> tuple[Candidate, tuple[int, ...]]:
        """What to fit for this rung, and on which folds."""

    @abstractmethod
    def standing(self, scores: Sequence[float]) -> float:
        """A candidate's score so far, from those of its rungs. After the last, this is its true score."""

    @abstractmethod
    def cut(self, standings: Sequence[float], leader: float, rung: int) -> float:
        """Those below this stop. `leader` is the best standing, counting the best finished trial's."""


@dataclass(frozen=True)
class FoldRace(Race):
    """One fold a rung. Whoever trails the leader by more than chance explains is stopped."""

    rungs: int
    rows_per_fold: float
    margin: float

    def request(self, candidate: Candidate, rung: int) -> tuple[Candidate, tuple[int, ...]]:
        return candidate, (rung,)

    def standing(self, scores: Sequence[float]) -> float:
        return math.fsum(scores) / len(scores)

    def cut(self, standings: Sequence[float], leader: float, rung: int) -> float:
        # The standard error of a proportion, for a sample of the training rows drawn without replacement.
        rows, unseen = self.rows_per_fold * (rung + 1), 1 - (rung + 1) / self.rungs
        rate = min(max(leader, 1 / rows), 1 - 1 / rows)
        return leader - self.margin * math.sqrt(rate * (1 - rate) / rows * unseen)


@dataclass(frozen=True)
class Halving(Race):
    """Successive halving (Jamieson and Talwalkar 2016): the best third trains again, three times as long."""

    model: Model
    rungs: int = 3

    def request(self, candidate: Candidate, rung: int) -> tuple[Candidate, tuple[int, ...]]:
        if rung == self.rungs - 1:
            return candidate, (0,)
        epochs = self.model.complete(candidate)[_EPOCHS] / _HALVING_RATE ** (self.rungs - 1 - rung)
        return {**candidate, _EPOCHS: math.ceil(epochs)}, (0,)

    def standing(self, scores: Sequence[float]) -> float:
        return scores[-1]

    def cut(self, standings: Sequence[float], leader: float, rung: int) -> float:
        return sorted(standings)[-math.ceil(len(standings) / _HALVING_RATE)]


def choose_race(margin: float | None, model: Model, folds: int, rows: int) -> Race | None:
    """None if racing is off, or there is nothing to cut short."""
    if margin is None:
        return None
    if folds > 1:
        return FoldRace(folds, rows / folds, margin)
    return Halving(model) if _EPOCHS in model.defaults else None
