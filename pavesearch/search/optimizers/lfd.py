"""Lévy flight distribution (Houssein et al. 2020)."""

from dataclasses import dataclass

import numpy as np

from pavesearch.search.optimizer import Optimizer, setting
from pavesearch.search.optimizers.levy import levy
from pavesearch.search.space import Array


@dataclass(eq=False)
class LFD(Optimizer):
    """Every agent restarts from the best point, displaced by its neighbours and a short Lévy flight."""

    radius: float = setting(2, 0)  # agents closer than this are neighbours, whatever the size of the box
    weight: float = setting(0.1, 0)  # of each neighbour's position

    def move(self) -> Array:
        x, best = self.positions, self.best_position
        offsets = x - best  # centred, so that the squares below do not cancel
        products = offsets @ offsets.T
        squares = products.diagonal()
        near = squares[:, None] + squares - 2 * products < self.radius**2
        np.fill_diagonal(near, False)
        r_sign, r = self.rng.random((2, self.population, 1))
        other = x[self.rng.integers(self.population, size=self.population)]
        crowd = np.copysign(self.weight, 0.5 - r_sign) * (near @ x) / np.maximum(near.sum(axis=1), 1)[:, None]
        step = 10 * crowd + 5e-5 * r * ((best + 0.005 * other) / 2 - x)
        return best + step * (1 + 0.01 * self.rng.random(x.shape) * levy(self.rng, x.shape))
