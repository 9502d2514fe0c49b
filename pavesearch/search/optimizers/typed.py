"""The base of optimizers that think in parameter values and not in coordinates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pavesearch.search.optimizer import Optimizer
from pavesearch.search.space import Array, Float, Space


@dataclass(eq=False)
class TypedOptimizer(Optimizer):
    """Works on `domains`: the typed space if there is one, else one `Float` per side of the box."""

    least_population = 1
    uses_transfer = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.domains = self.space or Space({f"x{i}": Float(0, 1) for i in range(self.dimensions)})

    def start(self) -> Array:
        return self.move()

    def begin(self, positions: Array, values: Array) -> None:
        self.accept(positions, values)

    def locate(self, candidates: Sequence[Mapping[str, Any]]) -> Array:
        positions = self.domains.encode(candidates)
        return positions if self.space else self.lower + self.span * (positions + 1) / 2
