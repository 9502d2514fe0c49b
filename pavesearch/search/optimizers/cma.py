"""CMA-ES (Hansen 2016) from the `cmaes` library, behind our ask and tell."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pavesearch.search.optimizer import Optimizer, setting
from pavesearch.search.space import Array

FULL_COVARIANCE_LIMIT = 100  # dimensions; past it only the diagonal is adapted


@dataclass(eq=False)
class CMAES(Optimizer):
    """Starts from a random point, and from another each time it converges."""

    sigma: float = setting(0.2, 1e-9, 1)  # the first step, as a share of each side of the box

    least_population = 4

    def default_population(self) -> int:
        return 4 + int(3 * math.log(max(self.dimensions, 1)))

    @cached_property
    def _strategy(self) -> Any:
        import cmaes

        # The library needs two dimensions; a spare one has no effect on the objective.
        size = max(self.dimensions, 2)
        kind = cmaes.CMA if size <= FULL_COVARIANCE_LIMIT else cmaes.SepCMA
        mean, seed = self.rng.uniform(0.1, 0.9, size), int(self.rng.integers(2**31))
        return kind(mean, self.sigma, seed=seed, population_size=self.population)

    def move(self) -> Array:
        self._samples = [self._strategy.ask() for _ in range(self.population)]
        # Mirrored at the walls. The library's own bounds resample up to 100 times per point.
        folded = 1 - abs(np.array(self._samples)[:, : self.dimensions] % 2 - 1)
        return self.lower + self.span * folded

    start = move

    def begin(self, positions: Array, values: Array) -> None:
        self.accept(positions, values)

    def accept(self, positions: Array, values: Array) -> None:
        # The library subtracts values to test for convergence, so they have to be finite.
        self._strategy.tell(list(zip(self._samples, np.clip(values, -1e307, 1e307).tolist(), strict=True)))
        if self._strategy.should_stop():
            del self._strategy
