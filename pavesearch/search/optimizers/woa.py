"""The whale optimization algorithm (Mirjalili and Lewis 2016), as in its authors' code."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pavesearch.search.optimizer import Optimizer
from pavesearch.search.space import Array


@dataclass(eq=False)
class WOA(Optimizer):
    """Each whale encircles the best point, spirals towards it, or explores around other whales."""

    def move(self) -> Array:
        progress = (self.iteration - 1) / self.iterations
        old, best = self.positions, self.best_position
        r1, r2, r3, p = self.draw()
        a = (2 - 2 * progress) * (2 * r1 - 1)
        c = 2 * r2
        turn = 1 - (2 + progress) * r3
        spirals = p >= 0.5
        # The spiral, g + |g - x|·e^l·cos(2πl), is encircling with C = 1 and another factor.
        factor = np.where(spirals, np.exp(turn) * np.cos(2 * np.pi * turn), -a)
        moved = self.distance(best, old, np.where(spirals, 1.0, c))
        moved *= factor
        moved += best
        explorers = (~spirals & (abs(a[:, :1]) >= 1)).nonzero()[0]
        if len(explorers):
            # A donor is drawn per coordinate. The update is in place: earlier whales have already moved.
            donors = self.rng.integers(self.population, size=(len(explorers), self.dimensions))
            donors += self.population * (donors < explorers[:, None])
            both = np.concatenate([old, moved])
            moved = both[self.population :]
            cells = donors * self.dimensions + np.arange(self.dimensions)
            for i, row in zip(explorers.tolist(), cells, strict=True):
                donor = both.take(row)
                moved[i] = donor - a[i] * self.distance(donor, old[i], c[i])
        return moved

    def draw(self) -> Iterable[Array]:
        """The uniforms behind A, C, l and p: one each per whale."""
        return self.rng.random((4, self.population, 1))

    def distance(self, target: Array, x: Array, c: Array) -> Array:
        return abs(c * target - x)


@dataclass(eq=False)
class InvariantWOA(WOA):
    """WOA in which the origin plays no part.

    WOA's C·g - x is (g - x) + (C - 1)·g: noise as large as g is far from the origin. Here the noise is a
    share of the box that shrinks a thousandfold, raised to the fifth power so that few coordinates move far.
    A, C and l are drawn per coordinate. One sign for all coordinates would confine moves to a diagonal.
    """

    def draw(self) -> Iterable[Array]:
        return *self.rng.random((3, self.population, self.dimensions)), self.rng.random((self.population, 1))

    def distance(self, target: Array, x: Array, c: Array) -> Array:
        reach = 0.5 * 1e-3 ** (self.iteration / self.iterations) * self.span
        square = (c - 1) ** 2
        return abs(target - x + (c - 1) * square * square * reach)
