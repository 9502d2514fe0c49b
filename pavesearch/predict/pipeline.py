"""Everything that a saved model has learnt."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pavesearch.models.blend import stack
from pavesearch.models.thresholds import decide
from pavesearch.predict.familiarity import Familiarity


@dataclass(frozen=True)
class Step:
    columns: np.ndarray | None  # those that it reads; None is all
    fitted: Any  # a `Fitted`, or its packed form on the way to the file

    def read(self, x: np.ndarray) -> np.ndarray:
        return x if self.columns is None else x[:, self.columns]

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.fitted.scores(self.read(x))


@dataclass(frozen=True)
class Member:
    """One model of an ensemble."""

    source: int  # which of the pipeline's inputs it reads
    step: Step


@dataclass(frozen=True)
class Pipeline:
    steps: tuple[Step, ...]  # all but the last pass on learnt features
    familiarity: Familiarity | None  # with the first input
    seen: np.ndarray  # a mark of each training image or row
    members: tuple[Member, ...] = ()  # if there are any, the steps read their scores
    thresholds: tuple[float, ...] | None = None

    def scores(self, *inputs: np.ndarray) -> np.ndarray:
        """There is one input, unless members read different features."""
        x, (*earlier, last) = inputs[0], self.steps
        if self.members:
            x = stack([each.step.scores(inputs[each.source]) for each in self.members])
        for step in earlier:
            x = np.asarray(step.fitted.embed(step.read(x)), np.float32)
        return decide(last.scores(x), self.thresholds)
