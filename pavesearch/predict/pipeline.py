"""Everything that a saved model has learnt."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pavesearch.predict.familiarity import Familiarity


@dataclass(frozen=True)
class Step:
    columns: np.ndarray | None  # those that it reads; None is all
    fitted: Any  # a `Fitted`, or its packed form on the way to the file

    def read(self, x: np.ndarray) -> np.ndarray:
        return x if self.columns is None else x[:, self.columns]


@dataclass(frozen=True)
class Pipeline:
    steps: tuple[Step, ...]  # all but the last pass on learnt features
    familiarity: Familiarity | None
    seen: np.ndarray  # a mark of each training image or row

    def scores(self, x: np.ndarray) -> np.ndarray:
        *earlier, last = self.steps
        for step in earlier:
            x = np.asarray(step.fitted.embed(step.read(x)), np.float32)
        return last.fitted.scores(last.read(x))
