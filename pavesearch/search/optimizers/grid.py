"""Grid search."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from pavesearch.errors import InputError
from pavesearch.search.optimizers.typed import TypedOptimizer
from pavesearch.search.space import Array, Choice, whole_number

SMALL_SPACE = 500
LARGEST_GRID = 100_000

Levels = dict[str, list[Any]]


@dataclass(eq=False)
class Grid(TypedOptimizer):
    """All of a small finite space, whatever the budget; otherwise a lattice that fits the budget.

    With `points`, every choice and that many values of each other parameter, whatever the budget.
    """

    points: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        levels = self._levels()
        self.budget = self._count(levels)
        if self.budget > LARGEST_GRID:
            raise InputError(f"The grid would pass {LARGEST_GRID:,} points. Lower points or the budget.")
        self._candidates = [
            settled | dict(zip(free, values, strict=True))
            for settled, free in self.domains.branches(levels)
            for values in itertools.product(*(levels[name] for name in free))
        ]

    def move(self) -> Array:
        return self.locate(self._candidates[self.evaluations : self.evaluations + self.population])

    def _count(self, levels: Levels) -> int:
        return sum(math.prod(len(levels[name]) for name in free) for _, free in self.domains.branches(levels))

    def _levels(self) -> Levels:
        domains, size = self.domains, self.domains.size
        choices = [name for name, domain in domains.items() if isinstance(domain, Choice)]
        if self.points is not None:
            points = min(whole_number("points", self.points, least=1), LARGEST_GRID + 1)
            return {
                name: d.levels(d.count if isinstance(d, Choice) else points) for name, d in domains.items()
            }
        if size and size <= max(SMALL_SPACE, min(self.budget, LARGEST_GRID)):
            return {name: domain.levels(size) for name, domain in domains.items()}
        levels = {name: domain.levels(1) for name, domain in domains.items()}
        # Choices are filled first: a missing kernel costs more than a coarser number.
        for names in (choices, [name for name in domains if name not in choices]):
            self._refine(levels, names)
        return levels

    def _refine(self, levels: Levels, names: list[str]) -> None:
        """Add levels to `names` in turn, for as long as the grid fits the budget."""
        asked = dict.fromkeys(names, 1)
        while asked:
            for name in list(asked):
                asked[name] += 1 + asked[name] // 32  # long axes grow in strides
                finer = self.domains[name].levels(asked[name])
                fits = self._count(levels | {name: finer}) <= self.budget
                if fits:
                    levels[name] = finer
                if not fits or asked[name] >= min(self.domains[name].count or self.budget, self.budget):
                    del asked[name]
