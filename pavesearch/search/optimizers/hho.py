"""Harris hawks optimization (Heidari et al. 2019)."""

from dataclasses import dataclass

import numpy as np

from pavesearch.search.optimizer import Optimizer
from pavesearch.search.optimizers.levy import levy
from pavesearch.search.space import Array


@dataclass(eq=False)
class HHO(Optimizer):
    """Hawks perch, besiege or dive, as the prey's energy falls with the budget.

    A dive that fails gets a second try, which depends on the first: those make a generation of their own.
    """

    def begin(self, positions: Array, values: Array) -> None:
        super().begin(positions, values)
        self._missed = np.empty(0, dtype=int)
        self._dives = positions[self._missed]

    def move(self) -> Array:
        if len(self._missed):
            shape = self._dives.shape
            return self._dives + self.rng.random(shape) * 0.01 * levy(self.rng, shape)
        x, best, mean = self.positions, self.best_position, self.positions.mean(axis=0)
        r_energy, r_jump, q, r1, r2 = self.rng.random((5, self.population, 1))
        other = x[self.rng.integers(self.population, size=self.population)]
        energy = 2 * (2 * r_energy - 1) * (1 - self.evaluations / self.budget)
        leap = 2 * (1 - r_jump) * best
        exploring, soft, heads = abs(energy) >= 1, abs(energy) >= 0.5, q >= 0.5
        perch = np.where(
            heads, other - r1 * abs(other - 2 * r2 * x), best - mean - r1 * (self.lower + r2 * self.span)
        )
        besiege = np.where(soft, best - x - energy * abs(leap - x), best - energy * abs(best - x))
        dive = best - energy * abs(leap - np.where(soft, x, mean))
        self._diving = (~exploring & ~heads)[:, 0]
        return np.where(exploring, perch, np.where(heads, besiege, dive))

    def accept(self, positions: Array, values: Array) -> None:
        second_try = len(self._missed) > 0
        hawks = self._missed if second_try else np.arange(self.population)
        moves = (values < self.values[hawks]) | ~self._diving[hawks]
        self.positions, self.values = self.positions.copy(), self.values.copy()
        self.positions[hawks[moves]], self.values[hawks[moves]] = positions[moves], values[moves]
        again = ~moves & (not second_try)
        self._missed, self._dives = hawks[again], positions[again]
