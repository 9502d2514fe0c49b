"""The floors that any searcher should beat: chance, and no search at all."""

from dataclasses import dataclass

from pavesearch.search.optimizer import Optimizer
from pavesearch.search.space import Array


@dataclass(eq=False)
class Random(Optimizer):
    """Independent uniform samples."""

    least_population = 1
    uses_transfer = False

    def move(self) -> Array:
        return self.start()


@dataclass(eq=False)
class Defaults(Optimizer):
    """One evaluation: of the model's own defaults in a `Search`, of the box's centre in `minimize`."""

    least_population = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.budget = self.population = 1

    def move(self) -> Array:
        return ((self.lower + self.upper) / 2)[None]

    start = move
