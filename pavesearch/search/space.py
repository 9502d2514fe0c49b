"""Search spaces, and the one place where an optimizer's positions become parameter values.

A number or a choice takes one coordinate in [-1, 1], so that optimizers drawn to the origin are drawn to
mid-range. A mask takes one coordinate in [0, 1] per column.
"""

import graphlib
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pavesearch.errors import InputError

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Domain(ABC):
    """The values of one parameter. With `when={"kernel": ["rbf"]}` it exists only for those choices."""

    when: Mapping[str, Sequence[Any]] | None = field(default=None, kw_only=True, hash=False)

    kind: ClassVar[str]
    box: ClassVar[tuple[float, float]] = (-1.0, 1.0)

    def __post_init__(self) -> None:
        for parent, values in (self.when or {}).items():
            if not isinstance(values, list | tuple) or not values:
                raise InputError(f"when[{parent!r}] must list at least one value, got {values!r}.")

    @property
    def width(self) -> int:
        """The number of coordinates."""
        return 1

    @property
    @abstractmethod
    def count(self) -> int | None:
        """The number of values, or None for a continuum."""

    @abstractmethod
    def decode(self, block: Array) -> list[Any]:
        """Plain Python values for positions of shape (n, width)."""

    @abstractmethod
    def encode(self, values: Sequence[Any]) -> Array:
        """Positions of shape (n, width) that decode to `values`."""

    @abstractmethod
    def levels(self, n: int) -> list[Any]:
        """Up to `n` distinct, evenly spread values; all of them when there are no more."""

    def describe(self) -> dict[str, Any]:
        own = {item.name: getattr(self, item.name) for item in fields(self) if item.name != "when"}
        when = {"when": {name: list(values) for name, values in self.when.items()}} if self.when else {}
        return {"type": self.kind, **own, **when}


@dataclass(frozen=True)
class Number(Domain):
    """What `Float` and `Int` share: a range, on a linear or log scale, optionally in steps from `low`."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def _check(self, accepted: type, convert: type) -> None:
        name = type(self).__name__
        for key in ("low", "high", "step"):
            value = getattr(self, key)
            if key == "step" and value is None and convert is float:
                continue
            if not isinstance(value, accepted) or not math.isfinite(getattr(self, key)):
                raise InputError(f"{name}: {key} must be a finite {self.kind}, got {value!r}.")
            object.__setattr__(self, key, convert(value))
        if self.low > self.high:
            raise InputError(f"{name}: low ({self.low}) is above high ({self.high}). Swap them.")
        if self.log and self.low <= 0:
            raise InputError(f"{name}: a log range needs low > 0, got {self.low}. Raise low or drop log.")
        if self.step is not None and self.step <= 0:
            raise InputError(f"{name}: step must be above 0, got {self.step}.")

    @property
    def count(self) -> int | None:
        if self.step is None:
            return 1 if self.low == self.high else None
        return math.floor((self.high - self.low) / self.step + 1e-9) + 1

    def _ends(self) -> tuple[float, float]:
        """The scaled range. With steps it is half a step wider, so that the ends get their full share."""
        low, high = self.low, self.high
        if self.step and self.count:
            low, high = low - self.step / 2, low + (self.count - 0.5) * self.step
        return (math.log(max(low, self.low / 2)), math.log(high)) if self.log else (low, high)

    def _at(self, index: int) -> float:
        assert self.step is not None
        return self.low + index * self.step

    def decode(self, block: Array) -> list[Any]:
        start, end = self._ends()
        share = (np.clip(block[:, 0], -1, 1) + 1) / 2
        values = (1 - share) * start + share * end
        if self.log:
            values = np.exp(values)
        if self.step and self.count:
            last = self.count - 1
            return [self._at(min(max(round(i), 0), last)) for i in ((values - self.low) / self.step).tolist()]
        # Twelve digits hide the last bits of exp and log, which differ between processors.
        digits = ".12g" if self.log else ".17g"
        return [min(max(float(format(value, digits)), self.low), self.high) for value in values.tolist()]

    def encode(self, values: Sequence[Any]) -> Array:
        start, end = self._ends()
        column = np.array(values, dtype=float).reshape(-1, 1)
        return 2 * ((np.log(column) if self.log else column) - start) / (end - start or 1) - 1

    def levels(self, n: int) -> list[Any]:
        if self.step and self.count and self.count <= n:
            return [self._at(index) for index in range(self.count)]
        first, last = self.encode([self.low, self.high])[:, 0]
        spread = np.linspace(first, last, n) if n > 1 else np.zeros(1)
        return list(dict.fromkeys(self.decode(spread[:, None])))


@dataclass(frozen=True)
class Float(Number):
    """A real number from `low` to `high`; with `step`, one of low, low + step, ..."""

    kind = "float"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(Real, float)

    def _at(self, index: int) -> float:
        assert self.step is not None
        # 0.3, not 0.30000000000000004.
        tidy = round(super()._at(index), 9 - math.floor(math.log10(self.step)))
        return min(max(tidy, self.low), self.high)


@dataclass(frozen=True)
class Int(Number):
    """An integer from `low` to `high`, both included."""

    low: int
    high: int
    step: int = 1

    kind = "int"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(Integral, int)

    @property
    def count(self) -> int:
        return (self.high - self.low) // self.step + 1


@dataclass(frozen=True)
class Choice(Domain):
    """One of the listed values. Swarms treat neighbours in the list as close."""

    values: Sequence[Any]

    kind = "choice"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.values, list | tuple | range | np.ndarray) or not len(self.values):
            raise InputError(f"Choice needs a list of at least one value, got {self.values!r}.")
        plain = (value.item() if isinstance(value, np.generic) else value for value in self.values)
        object.__setattr__(self, "values", tuple(plain))
        if len(set(map(repr, self.values))) < len(self.values):
            raise InputError(f"Choice lists a value twice in {list(self.values)}. Remove the copy.")

    @property
    def count(self) -> int:
        return len(self.values)

    def decode(self, block: Array) -> list[Any]:
        indices = np.clip((block[:, 0] + 1) / 2 * self.count, 0, self.count - 1).astype(int)
        return [self.values[index] for index in indices.tolist()]

    def encode(self, values: Sequence[Any]) -> Array:
        # Compared as text because True == 1.
        texts = [repr(value) for value in self.values]
        return (2 * np.array([[texts.index(repr(value))] for value in values]) + 1) / self.count - 1

    def levels(self, n: int) -> list[Any]:
        return [self.values[index] for index in _spread(self.count, n)]

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "values": list(self.values)}


@dataclass(frozen=True)
class Mask(Domain):
    """Between 1 and `cap` of `size` columns, as hex text that `Mask.columns` reads.

    With `threshold` a column is kept when its coordinate is above 0.5. With `sigmoid` (Alshawabkeh et al.
    2023) it is kept with probability sigmoid(coordinate), and the bits become the agent's position.
    """

    size: int
    cap: int | None = None
    transfer: str = "threshold"

    kind = "mask"
    box = (0.0, 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("size",) if self.cap is None else ("size", "cap"):
            object.__setattr__(self, key, whole_number(f"A mask's {key}", getattr(self, key), least=1))
        if self.transfer not in ("threshold", "sigmoid"):
            raise InputError(f"A mask's transfer must be threshold or sigmoid, got {self.transfer!r}.")

    @staticmethod
    def columns(text: str) -> NDArray[np.intp]:
        """The indices of the kept columns, ascending."""
        return np.flatnonzero(np.unpackbits(np.frombuffer(bytes.fromhex(text), dtype=np.uint8)))

    def text(self, columns: Sequence[int] | NDArray[np.intp]) -> str:
        """The inverse of `columns`."""
        bits = np.zeros(self.size, dtype=bool)
        bits[list(columns)] = True
        return np.packbits(bits).tobytes().hex()

    @property
    def most(self) -> int:
        """The largest number of columns kept."""
        return min(self.cap or self.size, self.size)

    @property
    def width(self) -> int:
        return self.size

    @property
    def count(self) -> int:
        if self.most == self.size:
            return 2**self.size - 1
        return sum(math.comb(self.size, kept) for kept in range(1, self.most + 1))

    def bits(self, margins: Array) -> NDArray[np.bool_]:
        """Keep the columns with a positive margin: the best `cap` of too many, the best one of none."""
        bits = margins > 0
        if self.most < self.size:
            np.put_along_axis(
                bits, np.argsort(-margins, axis=1, kind="stable")[:, self.most :], False, axis=1
            )
        bits[np.arange(len(bits)), margins.argmax(axis=1)] = True
        return bits

    def decode(self, block: Array) -> list[Any]:
        return [row.tobytes().hex() for row in np.packbits(self.bits(block - 0.5), axis=1)]

    def encode(self, values: Sequence[Any]) -> Array:
        block = np.zeros((len(values), self.size))
        for row, text in zip(block, values, strict=True):
            row[self.columns(text)] = 1
        return block

    def levels(self, n: int) -> list[Any]:
        if self.count <= n:
            sizes = range(1, self.most + 1)
            return [self.text(kept) for k in sizes for kept in itertools.combinations(range(self.size), k)]
        return [self.text(_spread(self.size, k + 1)) for k in _spread(self.most, n)]


def _spread(count: int, n: int) -> list[int]:
    """Up to `n` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(n, count)).round().astype(int).tolist() if n > 1 else [count // 2]


def whole_number(name: str, value: Any, *, least: int) -> int:
    """`value` as a plain int, or an error that names it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, got {value!r}.")
    return int(value)


class Space(Mapping[str, Domain]):
    """Named domains, laid side by side in one box. Parents come before the parameters that depend on them."""

    def __init__(self, domains: Mapping[str, Domain] | None = None) -> None:
        self._domains = _parents_first(dict(domains or {}))
        self.parents = {parent for domain in self.values() for parent in domain.when or {}}
        edges = itertools.pairwise([0, *itertools.accumulate(domain.width for domain in self.values())])
        self.blocks = {name: slice(*edge) for name, edge in zip(self, edges, strict=True)}
        box = [domain.box for domain in self.values() for _ in range(domain.width)]
        self.lower, self.upper = np.array(box).reshape(-1, 2).T.copy()

    def __getitem__(self, name: str) -> Domain:
        return self._domains[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._domains)

    def __len__(self) -> int:
        return len(self._domains)

    def __repr__(self) -> str:
        return f"Space({self._domains})"

    def describe(self) -> dict[str, Any]:
        return {name: domain.describe() for name, domain in self.items()}

    def is_active(self, name: str, params: Mapping[str, Any]) -> bool:
        when = self[name].when or {}
        return all(parent in params and params[parent] in values for parent, values in when.items())

    def decode(self, positions: Array) -> list[dict[str, Any]]:
        """One dictionary of active parameters per row."""
        positions = np.asarray(positions, dtype=float)
        candidates: list[dict[str, Any]] = [{} for _ in positions]
        for name, domain in self.items():
            for params, value in zip(candidates, domain.decode(positions[:, self.blocks[name]]), strict=True):
                if not domain.when or self.is_active(name, params):
                    params[name] = value
        return candidates

    def encode(self, candidates: Sequence[Mapping[str, Any]]) -> Array:
        """Positions that decode to `candidates`. An absent parameter sits at mid-range."""
        positions = np.tile((self.lower + self.upper) / 2, (len(candidates), 1))
        for name, domain in self.items():
            if rows := [row for row, params in enumerate(candidates) if name in params]:
                positions[rows, self.blocks[name]] = domain.encode([candidates[row][name] for row in rows])
        return positions

    def branches(self, levels: Mapping[str, Sequence[Any]]) -> list[tuple[dict[str, Any], list[str]]]:
        """Each combination of the parents' `levels`, with the names of the other parameters active in it."""
        settled: list[dict[str, Any]] = [{}]
        for name in filter(self.parents.__contains__, self):
            settled = [
                params | extra
                for params in settled
                for extra in ([{name: v} for v in levels[name]] if self.is_active(name, params) else [{}])
            ]
        free = [name for name in self if name not in self.parents]
        return [(params, [name for name in free if self.is_active(name, params)]) for params in settled]

    @property
    def size(self) -> int | None:
        """The number of distinct candidates, or None when there is a continuum."""
        counts = {name: domain.count or 0 for name, domain in self.items()}
        branches = self.branches({name: self[name].levels(counts[name]) for name in self.parents})
        sizes = [math.prod(counts[name] for name in free) for _, free in branches]
        return sum(sizes) if all(sizes) else None


def _parents_first(domains: dict[str, Domain]) -> dict[str, Domain]:
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for name, domain in domains.items():
        if not isinstance(domain, Domain):
            raise InputError(f"{name}: expected Float, Int, Choice or Mask, got {domain!r}.")
        order.add(name)
    for name, domain in domains.items():
        for parent, values in (domain.when or {}).items():
            choice = domains.get(parent)
            if not isinstance(choice, Choice):
                raise InputError(f"{name} depends on {parent!r}, which must be a Choice in the same space.")
            if missing := [value for value in values if value not in choice.values]:
                raise InputError(
                    f"{name} needs {parent} = {missing[0]!r}; choose from {list(choice.values)}."
                )
            order.add(name, parent)
    try:
        return {name: domains[name] for name in order.static_order()}
    except graphlib.CycleError as error:
        raise InputError(f"Conditions form a circle: {' -> '.join(error.args[1])}. Remove one.") from error
