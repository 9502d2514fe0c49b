"""The advanced human evolutionary optimizer: HEOA with opposition-based learning."""

from dataclasses import dataclass

import numpy as np

from pavesearch.search.optimizer import setting
from pavesearch.search.optimizers.heoa import HEOA
from pavesearch.search.optimizers.levy import levy
from pavesearch.search.space import Array


@dataclass(eq=False)
class AHEO(HEOA):
    """Starts from the better of each uniform point and its opposite; both are charged to the budget."""

    jump: float = setting(0.0, 0, 1)  # the chance of opposing the whole population after a move

    start_populations = 2
    _opposing = False

    def opposite(self, x: Array) -> Array:
        # The paper prints upper - x, which stays in the box only when lower is 0.
        return self.lower + self.upper - x

    def start(self) -> Array:
        x = self.uniform(self.population)
        return np.concatenate([x, self.opposite(x)])

    def begin(self, positions: Array, values: Array) -> None:
        n = self.population
        self.positions, self.values = positions[:n], values[:n]
        self.keep_better(positions[n:], values[n:])
        self.sort()

    def move(self) -> Array:
        return self.opposite(self.positions) if self._opposing else super().move()

    def accept(self, positions: Array, values: Array) -> None:
        if self._opposing:
            self.keep_better(positions, values)
            self.sort()
        else:
            super().accept(positions, values)
        self._opposing = not self._opposing and self.jump > 0 and self.rng.random() < self.jump


@dataclass(eq=False)
class InvariantAHEO(AHEO):
    """AHEO with every rule measured from the best point and not from the origin.

    Its unit-sized noise becomes a share of the box that shrinks from 0.2 to 0.0002, drawn per coordinate.
    """

    def explore(self, s: float) -> Array:
        x, best = self.positions, self.best_position
        r = self.rng.random(x.shape)
        return best + r * (x.mean(axis=0) - x) + 0.2 * s * (x - best) * levy(self.rng, x.shape)

    def lead(self, x: Array, n: Array, omega: float, progress: float) -> Array:
        best = self.best_position
        if self.rng.random() < 0.6:
            return best + self.contract(x - best, n, omega, progress)
        return best + omega * (x - best) + self.noise(n, progress)

    def scout(self, x: Array, n: Array, progress: float) -> Array:
        return self.best_position + self.noise(n, progress)

    def noise(self, n: Array, progress: float) -> Array:
        reach = 0.2 * 1e-3 ** ((progress - 0.25) / 0.75)
        return reach * n * self.span * self.rng.standard_normal((len(n), self.dimensions))
