"""What a worker does for a benchmark: one optimizer, on one function, from start to end."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pavesearch.errors import StudyError
from pavesearch.search import Optimizer
from pavesearch.search.functions import Function

if TYPE_CHECKING:
    from pavesearch.cluster.worker import Place


@cache
def _loaded(function: Function) -> Function:
    """Functions arrive by name. The first copy in a process serves them all, so its files are read once."""
    return function


@dataclass(frozen=True)
class OptimizerWork:
    kind: type[Optimizer]
    settings: dict[str, Any]
    budget: int
    checkpoints: tuple[int, ...]

    def optimizer(self, function: Function, seed: int) -> Optimizer:
        return self.kind.create(
            self.settings, lower=function.lower, upper=function.upper, budget=self.budget, seed=seed
        )

    def warm_up(self) -> None:
        self.optimizer(Function("classic", 0), seed=0).ask()

    def run(self, _: "Place", function: Function, seed: int) -> dict[str, Any]:
        function = _loaded(function)
        optimizer, values = self.optimizer(function, seed), []
        while len(positions := optimizer.ask()):
            values.append(function(positions))
            optimizer.tell(values[-1].copy())
        # Counted and scored here, so that the record does not rest on an optimizer's own books.
        least = np.fmin.accumulate(np.concatenate(values))
        if len(least) != self.budget:
            raise StudyError(f"it made {len(least):,} evaluations, not {self.budget:,}")
        if not np.isfinite(least[-1]):
            raise StudyError("every evaluation gave NaN or infinity")
        return {
            "evaluations": len(least),
            "value": float(least[-1]),
            "position": optimizer.best_position.tolist(),
            "trace": least[np.array(self.checkpoints) - 1].tolist(),
        }
