"""The human evolutionary optimization algorithm (Lian and Hui 2024).

The equations are those of the authors' code, applied as one synchronous generation. Their two releases
re-sort inside the agent loop or score only the last agent, so their numbers do not hold at equal budget.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pavesearch.search.optimizer import Optimizer
from pavesearch.search.optimizers.levy import levy
from pavesearch.search.space import Array

MAX_EXPONENT = 50.0  # keeps 0·exp(...) from becoming NaN


@dataclass(eq=False)
class HEOA(Optimizer):
    """A quarter of the run explores; then rank makes each agent a leader, explorer, follower or loser."""

    start_populations: ClassVar[int] = 1

    def start(self) -> Array:
        r = self.rng.random((self.population, self.dimensions))
        return self.lower + self.span * (4 * r * (1 - r))  # one step of the logistic map

    def begin(self, positions: Array, values: Array) -> None:
        self.accept(positions, values)

    def accept(self, positions: Array, values: Array) -> None:
        self.positions, self.values = positions, values
        self.sort()

    def move(self) -> Array:
        progress = (self.iteration - self.start_populations + 1) / (self.iterations - self.start_populations)
        return self.explore(1 - progress) if progress <= 0.25 else self.develop(progress)

    def explore(self, s: float) -> Array:
        x, best = self.positions, self.best_position
        jump = self.span[0] / 1000 or 1.0
        jumps = self.rng.random((self.population, 1)) // jump * jump
        own_mean = x.sum(axis=1, keepdims=True) / self.dimensions
        return s * best + (own_mean - best) * jumps + 0.2 * s * (x - best) * levy(self.rng, x.shape)

    def develop(self, progress: float) -> Array:
        x, best = self.positions, self.best_position
        omega = 0.2 * math.cos(math.pi / 2 * (1 - progress))
        share = int(0.4 * self.population + 0.5)
        tail = 2 * share + int(0.1 * self.population + 0.5)
        followers, losers = x[2 * share : tail], x[tail:]
        n = self.rng.standard_normal((self.population, 1))
        return np.concatenate(
            [
                self.lead(x[:share], n[:share], omega, progress),
                self.scout(x[share : 2 * share], n[share : 2 * share], progress),
                followers + omega * self.rng.random(followers.shape) * (x[0] - followers),
                best + n[tail:] * (best - losers),
            ]
        )

    def lead(self, x: Array, n: Array, omega: float, progress: float) -> Array:
        return self.contract(x, n, omega, progress) if self.rng.random() < 0.6 else omega * x + n

    def contract(self, x: Array, n: Array, omega: float, progress: float) -> Array:
        r = 1 - self.rng.random(n.shape)  # never 0
        return x * (omega * np.exp(np.minimum(-progress * n / r, MAX_EXPONENT)))

    def scout(self, x: Array, n: Array, progress: float) -> Array:
        rank = np.arange(len(x) + 1.0, 2 * len(x) + 1)[:, None]
        return n * np.exp(np.minimum((self.positions[-1] - x) / rank**2, MAX_EXPONENT))
