"""Benchmark functions: CEC2019 and CEC2021 through minionpy, BBOB through ioh, and a classic set."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pavesearch.errors import InputError
from pavesearch.plugins import unknown
from pavesearch.search.space import Array, whole_number

ERROR_FLOOR = 1e-8


@dataclass(frozen=True)
class _Definition:
    name: str
    evaluate: Callable[[Array], Any]
    radius: float  # the box is [-radius, radius] on every side
    dimensions: int
    optimum: float
    shift: Array | None  # where the optimum is, for functions that are defined by a shift


@dataclass(frozen=True)
class Function:
    """Function number `index` (from 0) of a suite. It maps (n, dimensions) to (n,), and pickles by name.

    Unshifted, it is the same landscape moved so that its optimum is at the centre of the box.
    """

    suite: str
    index: int
    dimensions: int | None = None
    shifted: bool = True

    @cached_property
    def _definition(self) -> _Definition:
        return _SUITES[self.suite][1](self.index + 1, self.dimensions)

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self.suite, self.index, self.dimensions, self.shifted)

    @property
    def name(self) -> str:
        return self._definition.name

    @property
    def optimum(self) -> float:
        """The least value, f*."""
        return self._definition.optimum

    @property
    def upper(self) -> Array:
        return np.full(self._definition.dimensions, float(self._definition.radius))

    @property
    def lower(self) -> Array:
        return -self.upper

    @property
    def bounds(self) -> Array:
        """The box in the form that `minimize` takes."""
        return np.column_stack([self.lower, self.upper])

    @property
    def shiftable(self) -> bool:
        """False where the two forms are one function (CEC2019 F1 to F3), which says nothing about bias."""
        return self._definition.shift is not None

    def __call__(self, x: ArrayLike) -> Array:
        definition, x = self._definition, np.asarray(x, dtype=float)
        # The C++ libraries read past the end of a short row.
        if x.ndim != 2 or x.shape[1] != definition.dimensions:
            raise InputError(f"{self.name} takes shape (n, {definition.dimensions}), got {x.shape}.")
        if not self.shifted and definition.shift is not None:
            x = x + definition.shift
        return np.asarray(definition.evaluate(x), dtype=float)


def suite(name: str, dimensions: int | None = None, shifted: bool = True) -> list[Function]:
    """The functions of a suite, in 10 dimensions by default. Each is loaded when first used."""
    if name not in _SUITES:
        raise unknown("suite", name, _SUITES)
    if dimensions is not None:
        whole_number("dimensions", dimensions, least=2)
        if name == "cec2019":
            raise InputError("Each CEC2019 function has its own number of dimensions. Leave them unset.")
        if name == "cec2021" and dimensions not in (10, 20):
            raise InputError(f"CEC2021 is defined in 10 or 20 dimensions, not {dimensions}.")
    return [Function(name, index, dimensions, shifted) for index in range(_SUITES[name][0])]


def centre_bias(shifted_errors: ArrayLike, unshifted_errors: ArrayLike) -> float:
    """The geometric mean, over functions, of the error when shifted over the error when not (Kudela 2023).

    Each error is f - f*, floored at 1e-8. About 1 means that the optimizer does not favour the centre.
    """
    ratios = np.maximum(shifted_errors, ERROR_FLOOR) / np.maximum(unshifted_errors, ERROR_FLOOR)
    return float(np.exp(np.log(ratios).mean()))


def _library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"This suite needs {name}: pip install 'pavesearch[bench]'.") from error


def _cec_data(year: int, file: str) -> Array:
    folder = Path(str(_library("minionpy").__file__)).parent / "cec_input_data" / f"input_data_{year}"
    return np.loadtxt(folder / file, ndmin=2)


def _cec2019(number: int, _: int | None) -> _Definition:
    f = _library("minionpy").CEC2019Functions(number)
    radius = {1: 8192, 2: 16384, 3: 4}.get(number, 100)
    shift = _cec_data(2019, f"shift_data_{number}.txt")[0, : f.dimension] if number > 3 else None
    return _Definition(f"F{number}", lambda x: f(x.tolist()), radius, f.dimension, 1.0, shift)


_CEC2021_OPTIMA = (100, 1100, 700, 1900, 1700, 1600, 2100, 2200, 2400, 2500)
_CEC2021_DATA_FILES = (1, 2, 3, 7, 4, 16, 6, 22, 24, 25)


def _cec2021(number: int, dimensions: int | None) -> _Definition:
    """With bias, shift and rotation all on, CEC2021 is CEC2020, except that CEC2020 leaves F4 unshifted."""
    size, file, optimum = dimensions or 10, _CEC2021_DATA_FILES[number - 1], _CEC2021_OPTIMA[number - 1]
    shift = _cec_data(2020, f"shift_data_{file}.txt")[0, :size]
    if number != 4:
        f = _library("minionpy").CEC2020Functions(number, size)
        return _Definition(f"F{number}", lambda x: f(x.tolist()), 100, size, float(optimum), shift)
    rotation = _cec_data(2020, f"M_{file}_D{size}.txt")

    def griewank_rosenbrock(x: Array) -> Array:
        z = 0.05 * (x - shift) @ rotation.T + 1
        t = 100 * (z**2 - np.roll(z, -1, axis=1)) ** 2 + (z - 1) ** 2
        return optimum + (t**2 / 4000 - np.cos(t) + 1).sum(axis=1)

    return _Definition("F4", griewank_rosenbrock, 100, size, float(optimum), shift)


def _bbob(number: int, dimensions: int | None) -> _Definition:
    size = dimensions or 10
    f = _library("ioh").get_problem(number, instance=1, dimension=size)
    return _Definition(f"F{number}", lambda x: f(x.tolist()), 5, size, f.optimum.y, np.array(f.optimum.x))


def _griewank(z: Array) -> Array:
    return (z**2).sum(1) / 4000 - np.cos(z / np.sqrt(np.arange(1, z.shape[1] + 1))).prod(1) + 1


def _ackley(z: Array) -> Array:
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((z**2).mean(1))) - np.exp(np.cos(2 * np.pi * z).mean(1))


# Name, radius of the box, and a function whose least value is 0, at the origin.
_CLASSIC: list[tuple[str, float, Callable[[Array], Array]]] = [
    ("sphere", 100, lambda z: (z**2).sum(1)),
    ("schwefel-2.22", 10, lambda z: abs(z).sum(1) + abs(z).prod(1)),
    ("schwefel-1.2", 100, lambda z: (z.cumsum(1) ** 2).sum(1)),
    ("schwefel-2.21", 100, lambda z: abs(z).max(1)),
    ("rosenbrock", 30, lambda z: (100 * (z[:, 1:] + 1 - (z[:, :-1] + 1) ** 2) ** 2 + z[:, :-1] ** 2).sum(1)),
    ("rastrigin", 5.12, lambda z: (z**2 - 10 * np.cos(2 * np.pi * z) + 10).sum(1)),
    ("ackley", 32, _ackley),
    ("griewank", 600, _griewank),
]


def _classic(number: int, dimensions: int | None) -> _Definition:
    size, (name, radius, f) = dimensions or 10, _CLASSIC[number - 1]
    shift = radius * np.random.default_rng(number).uniform(-0.8, 0.8, size)
    return _Definition(name, lambda x: f(x - shift), radius, size, 0.0, shift)


_SUITES: dict[str, tuple[int, Callable[[int, int | None], _Definition]]] = {
    "cec2019": (10, _cec2019),
    "cec2021": (10, _cec2021),
    "bbob": (24, _bbob),
    "classic": (len(_CLASSIC), _classic),
}
SUITES = tuple(_SUITES)
