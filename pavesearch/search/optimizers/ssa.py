"""The salp swarm algorithm (Mirjalili et al. 2017), as in its authors' code and in Hoang et al. 2022."""

import math
from dataclasses import dataclass

import numpy as np

from pavesearch.search.optimizer import Optimizer
from pavesearch.search.space import Array

_POWERS = 2.0 ** np.arange(64)[:, None]


@dataclass(eq=False)
class SSA(Optimizer):
    """Half the chain leads, scattered around the best point; the other half trails behind."""

    def move(self) -> Array:
        leaders = self.population // 2
        c2, c3 = self.rng.random((2, leaders, self.dimensions))
        step = self.step(c2, (self.iteration + 1) / self.iterations)
        moved = self.positions.copy()
        moved[:leaders] = self.best_position + np.copysign(1.0, 0.5 - c3) * step
        _follow(moved[leaders - 1 :])
        return moved

    def step(self, c2: Array, progress: float) -> Array:
        c1 = 2 * math.exp(-((4 * progress) ** 2))
        return c1 * (self.span * c2 + self.lower)


@dataclass(eq=False)
class InvariantSSA(SSA):
    """SSA without the lower bound inside its step, so that moving the box changes nothing.

    The step also shrinks more slowly, and is cubed so that most coordinates move little and a few move far.
    """

    def begin(self, positions: Array, values: Array) -> None:
        # Followers average their neighbours, and the average of a uniform start is the centre of the box.
        self.positions = np.tile(self.best_position, (len(positions), 1))
        self.values = np.full(len(values), self.best_value)

    def step(self, c2: Array, progress: float) -> Array:
        return math.exp(-((3 * progress) ** 2)) / 2 * self.span * (c2 * c2 * c2)


def _follow(chain: Array) -> None:
    """In place and in order, x[k] = (x[k] + x[k-1]) / 2.

    Scaled by 2^k this is a running sum, equal to the loop bit for bit. Blocks keep 2^k small.
    """
    for start in range(0, len(chain) - 1, len(_POWERS) - 1):
        block = chain[start : start + len(_POWERS)]
        block[1:] *= _POWERS[: len(block) - 1]
        block.cumsum(axis=0, out=block)
        block /= _POWERS[: len(block)]
