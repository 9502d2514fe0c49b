"""Gaining-sharing knowledge (Mohamed et al. 2020)."""

import math
from dataclasses import dataclass

import numpy as np

from pavesearch.search.optimizer import Optimizer, setting
from pavesearch.search.space import Array


@dataclass(eq=False)
class GSK(Optimizer):
    """Coordinates learn from neighbours in rank (junior) at first, later from the best and worst (senior)."""

    share: float = setting(0.1, 0, 0.5)  # p: the size of the best and of the worst group
    factor: float = setting(0.5, 0)  # k_f
    ratio: float = setting(0.9, 0, 1)  # k_r: the chance that a coordinate changes
    rate: float = setting(10, 0)  # K: how fast junior gives way to senior

    least_population = 4

    def move(self) -> Array:
        self.sort()
        n, rank = self.population, np.arange(self.population)
        # Three neighbours in rank: the agent, a better one and a worse one, shifted inwards at the ends.
        first = np.clip(rank - 1, 0, n - 3)
        peer = self.rng.integers(n - 3, size=n)
        junior = self._gain(
            first + (rank == first), first + 2 - (rank == first + 2), peer + 3 * (peer >= first)
        )
        group = min(max(int(self.share * n + 0.5), 1), (n - 1) // 2)
        top, bottom = self.rng.integers(group, size=(2, n))
        senior = self._gain(top, n - 1 - bottom, self.rng.integers(group, n - group, size=n))
        juniors = math.ceil(self.dimensions * (1 - self.iteration / self.iterations) ** self.rate)
        r_stage, r_change = self.rng.random((2, n, self.dimensions))
        gained = np.where(r_stage < juniors / self.dimensions, junior, senior)
        return np.where(r_change < self.ratio, gained, self.positions)

    def _gain(self, better: np.ndarray, worse: np.ndarray, peer: np.ndarray) -> Array:
        x = self.positions
        towards = np.where(self.values > self.values[peer], 1.0, -1.0)[:, None]
        return x + self.factor * (x[better] - x[worse] + towards * (x[peer] - x))

    def accept(self, positions: Array, values: Array) -> None:
        self.keep_better(positions, values)
