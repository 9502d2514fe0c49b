"""Ask and tell over a box. The budget, the incumbent, failures and clipping are handled here, once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from pavesearch.errors import InputError
from pavesearch.plugins import unknown
from pavesearch.search.space import Array, Mask, Space, whole_number

LARGEST_POPULATION = 10_000
_PROBLEM_FIELDS = ("lower", "upper", "budget", "seed", "space")


def setting(default: float, low: float, high: float = math.inf) -> Any:
    """A numeric field of an optimizer, checked to lie from `low` to `high`."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(eq=False)
class Optimizer:
    """Minimises over [lower, upper] in exactly `budget` evaluations, a whole generation at a time.

    A subclass writes `move`, and may replace `start`, `begin` and `accept`. Its dataclass fields are its
    settings. Only `rng` may supply randomness.

        while len(positions := optimizer.ask()):
            optimizer.tell(f(positions))
    """

    lower: Array
    upper: Array
    budget: int
    seed: int = 0
    space: Space | None = None  # what the coordinates mean, when they stand for typed parameters
    population: int = None  # type: ignore[assignment]

    least_population: ClassVar[int] = 2
    # False where positions are samples and not moves, which a mask's sigmoid would only skew.
    uses_transfer: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.lower, self.upper = np.asarray(self.lower, dtype=float), np.asarray(self.upper, dtype=float)
        self.span, self.dimensions = self.upper - self.lower, len(self.lower)
        self.budget = whole_number("budget", self.budget, least=1)
        self.seed = whole_number("seed", self.seed, least=0)
        chosen = self.default_population() if self.population is None else self.population
        self.population = whole_number("population", chosen, least=self.least_population)
        if self.population > LARGEST_POPULATION:
            raise InputError(f"population must be {LARGEST_POPULATION:,} or less, got {self.population:,}.")
        self._check_ranges()
        self.rng = np.random.default_rng(self.seed)
        self.evaluations = 0
        self.best_position, self.best_value = (self.lower + self.upper) / 2, math.inf
        self.positions, self.values = np.empty((0, self.dimensions)), np.empty(0)
        self._asked: Array | None = None

    @classmethod
    def create(cls, settings: Mapping[str, Any], **problem: Any) -> Self:
        """Build from a user's settings, naming any that this optimizer lacks."""
        for name in settings:
            if name not in cls._setting_names():
                raise unknown(f"{cls.__name__} setting", name, cls._setting_names())
        return cls(**problem, **settings)

    @classmethod
    def _setting_names(cls) -> list[str]:
        return [item.name for item in fields(cls) if item.init and item.name not in _PROBLEM_FIELDS]

    def _check_ranges(self) -> None:
        for item in fields(self):
            if "range" in item.metadata:
                (low, high), value = item.metadata["range"], getattr(self, item.name)
                if not isinstance(value, Real) or not low <= float(value) <= high or math.isinf(value):
                    raise InputError(f"{item.name} must be a number from {low} to {high}, got {value!r}.")

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._setting_names()}

    @property
    def iteration(self) -> int:
        """Whole populations evaluated so far."""
        return self.evaluations // self.population

    @property
    def iterations(self) -> int:
        """Populations in the budget, counting a last one that is cut short."""
        return -(-self.budget // self.population)

    def default_population(self) -> int:
        """About as many agents as generations, up to the 50 that the papers use."""
        return min(max(math.isqrt(self.budget), 4, self.least_population), 50)

    def uniform(self, n: int) -> Array:
        return self.lower + self.span * self.rng.random((n, self.dimensions))

    def start(self) -> Array:
        """The first generation. It is drawn again for as long as every evaluation has failed."""
        return self.uniform(self.population)

    def begin(self, positions: Array, values: Array) -> None:
        """Take in the first generation."""
        self.positions, self.values = positions, values

    def move(self) -> Array:
        """The next generation, as a new array. It may leave the box."""
        raise NotImplementedError(f"{type(self).__name__} must define move().")

    def accept(self, positions: Array, values: Array) -> None:
        """Take in a later generation; a failure is +inf. By default it replaces the population."""
        self.positions, self.values = positions, values

    def ask(self) -> Array:
        """The next generation, (n, dimensions). It has no rows once the budget is spent."""
        if self._asked is not None:
            raise RuntimeError("ask() was called twice: tell() the last generation's results first.")
        if self.evaluations >= self.budget:
            return np.empty((0, self.dimensions))
        starting = self.best_value == math.inf
        proposed = np.asarray(self.start() if starting else self.move(), dtype=float)
        if proposed.ndim != 2 or proposed.shape[1] != self.dimensions or not len(proposed):
            expected = f"(n, {self.dimensions})"
            raise InputError(f"{type(self).__name__} proposed shape {proposed.shape}; expected {expected}.")
        proposed = proposed[: self.budget - self.evaluations]
        # Unlike clip, fmax also turns NaN into a bound.
        positions = np.fmax(proposed, self.lower)
        np.minimum(positions, self.upper, out=positions)
        if self.space and self.uses_transfer:
            self._draw_bits(self.space, proposed, positions, starting)
        self._asked = positions
        return positions

    def _draw_bits(self, space: Space, unclipped: Array, positions: Array, starting: bool) -> None:
        for name, block in space.blocks.items():
            if isinstance(mask := space[name], Mask) and mask.transfer == "sigmoid":
                v = unclipped[:, block]
                # sigmoid(v) - r, written with tanh, which cannot overflow.
                margins = v - 0.5 if starting else (1 + np.tanh(v / 2)) / 2 - self.rng.random(v.shape)
                positions[:, block] = mask.bits(margins)

    def tell(self, values: ArrayLike) -> None:
        """The objective at each position asked, in order. NaN marks a failure."""
        if (positions := self._asked) is None:
            raise RuntimeError("tell() needs a generation: call ask() first.")
        told = np.fmin(np.asarray(values, dtype=float), math.inf)
        if told.shape != (len(positions),):
            raise InputError(f"Expected {len(positions)} values, one per candidate, got shape {told.shape}.")
        starting, best = self.best_value == math.inf, told.argmin()
        if told[best] < self.best_value:
            self.best_position, self.best_value = positions[best].copy(), float(told[best])
        self._asked = None
        self.evaluations += len(told)
        if self.evaluations < self.budget:
            (self.begin if starting else self.accept)(positions, told)

    def keep_better(self, positions: Array, values: Array) -> None:
        """Greedy selection: an agent moves only if that improves it."""
        better = values < self.values
        self.positions = np.where(better[:, None], positions, self.positions)
        self.values = np.where(better, values, self.values)

    def sort(self) -> None:
        """Order the population, best first."""
        order = self.values.argsort(kind="stable")
        self.positions, self.values = self.positions[order], self.values[order]
