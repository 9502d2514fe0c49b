"""Declare each parameter once: its default, the values it allows and the range that is searched."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from pavesearch.errors import InputError
from pavesearch.models.base import Fold, Model, Params
from pavesearch.plugins import unknown
from pavesearch.search.space import Domain


@dataclass(frozen=True)
class Rule:
    """The values that a parameter allows, as a test and in words. `a | b` allows either."""

    words: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.words}, or {other.words}", lambda value: self.allows(value) or other.allows(value)
        )


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and -math.inf < value < math.inf  # type: ignore[operator]


def whole(low: int, high: int) -> Rule:
    words = f"a whole number from {low:,} to {high:,}"
    return Rule(words, lambda value: _is_number(value, Integral) and low <= value <= high)


def one_of(*names: str) -> Rule:
    return Rule(" or ".join(names), lambda value: value in names)


POSITIVE = Rule("a number above 0", lambda value: _is_number(value) and value > 0)
NOT_NEGATIVE = Rule("a number of at least 0", lambda value: _is_number(value) and value >= 0)
SHARE = Rule("a number above 0 and at most 1", lambda value: _is_number(value) and 0 < value <= 1)
FLAG = Rule("true or false", lambda value: isinstance(value, bool))
NULL = Rule("null", lambda value: value is None)


@dataclass(frozen=True)
class Parameter:
    default: Any
    rule: Rule
    domain: Domain | None = None  # None: not searched unless the user asks


class DeclaredModel(Model):
    """A model whose defaults, space and checks all come from one table of parameters."""

    parameters: ClassVar[Mapping[str, Parameter]]

    def __init_subclass__(cls) -> None:
        if "parameters" not in vars(cls):
            return
        cls.defaults = {name: each.default for name, each in cls.parameters.items()}
        cls.domains = {name: each.domain for name, each in cls.parameters.items() if each.domain is not None}

    def check(self, params: Params) -> None:
        for name, value in params.items():
            if name not in self.parameters:
                raise unknown(f"{self.name} parameter", name, self.parameters)
            rule = self.parameters[name].rule
            if not rule.allows(value):
                raise InputError(f"{self.name}: {name} must be {rule.words}; got {value!r}.")

    def preload(self) -> None:
        """Fit two rows, so that a worker has its libraries and compiled code before the first trial."""
        rows = np.arange(2)
        self.fit(Fold(np.eye(2), rows, rows, rows[:0], classes=2, seed=0), self.defaults).scores(np.eye(2))
