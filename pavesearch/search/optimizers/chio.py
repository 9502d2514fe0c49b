"""The coronavirus herd immunity optimizer (Al-Betar et al. 2021)."""

from dataclasses import dataclass

import numpy as np

from pavesearch.search.optimizer import Optimizer, setting
from pavesearch.search.space import Array

INFECTED, SUSCEPTIBLE, IMMUNE = range(3)


@dataclass(eq=False)
class CHIO(Optimizer):
    """A few coordinates step away from an infected, a susceptible or the best immune agent."""

    rate: float = setting(0.01, 0, 1)  # BR: the chance that a coordinate changes
    max_age: float = setting(100, 1)  # generations without progress before an infected agent is replaced

    def begin(self, positions: Array, values: Array) -> None:
        super().begin(positions, values)
        self.status = np.full(self.population, SUSCEPTIBLE)
        self.status[0] = INFECTED  # the start is random, so the first agent is a random one
        self.age = np.zeros(self.population, dtype=int)

    def move(self) -> Array:
        x, moved = self.positions, self.positions.copy()
        r_contact, r_donor, r_step = self.rng.random((3, *x.shape))
        self._exposed = np.zeros(self.population, dtype=bool)
        for status in (INFECTED, SUSCEPTIBLE, IMMUNE):
            group = np.flatnonzero(self.status == status)
            if not len(group):
                continue
            if status == IMMUNE:
                group = group[[self.values[group].argmin()]]
            i, j = np.nonzero(
                (status * self.rate / 3 <= r_contact) & (r_contact < (status + 1) * self.rate / 3)
            )
            donors = group[(r_donor[i, j] * len(group)).astype(int)]
            moved[i, j] += r_step[i, j] * (x[i, j] - x[donors, j])
            self._exposed[i] |= status == INFECTED
        self._dead = (self.status == INFECTED) & (self.age >= self.max_age)
        moved[self._dead] = self.uniform(int(self._dead.sum()))
        return moved

    def accept(self, positions: Array, values: Array) -> None:
        infected = self.status == INFECTED
        self.age += infected & ~(values < self.values)
        self.values = np.where(self._dead, np.inf, self.values)
        self.keep_better(positions, values)
        finite = self.values[np.isfinite(self.values)]
        mean = finite.mean() if len(finite) else np.inf
        caught = (self.status == SUSCEPTIBLE) & self._exposed & (values < mean)
        recovered = infected & (values > mean)
        self.status[caught], self.age[caught] = INFECTED, 1
        self.status[recovered], self.age[recovered] = IMMUNE, 0
        self.status[self._dead], self.age[self._dead] = SUSCEPTIBLE, 0
