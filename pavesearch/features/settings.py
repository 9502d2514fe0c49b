"""What a feature set's settings may hold."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pavesearch.errors import InputError


@dataclass(frozen=True)
class Setting:
    """One setting. Its type is that of `default`; None accepts any value."""

    default: Any
    low: float = -math.inf
    high: float = math.inf
    search: tuple[Any, ...] = ()  # a few values worth trying: each costs one extraction
    choices: tuple[Any, ...] = ()  # if given, the only values allowed

    def checked(self, name: str, value: Any) -> Any:
        """Return `value` in the setting's own type, so that 2 and 2.0 share a spec and a cache."""
        value = value.item() if hasattr(value, "item") else value
        kind = type(self.default)
        if kind in (int, float):
            fits = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
            fits = fits and self.low <= value <= self.high and (kind is float or value == int(value))
            wanted = "a whole number" if kind is int else "a number"
            if math.isfinite(self.high):
                wanted += f" from {self.low:g} to {self.high:g}"
        else:
            fits = self.default is None or isinstance(value, kind) or (kind is bool and value in (0, 1))
            wanted = "true or false" if kind is bool else "text"
        if self.choices:
            fits = fits and value in self.choices
            wanted = f"one of {', '.join(map(str, self.choices))}"
        if not fits:
            raise InputError(f"{name} must be {wanted}, not {value!r}.")
        return kind(value) if kind in (bool, int, float) else value


# Every feature set takes these; `preprocess.py` applies them.
COMMON = {
    "augment": Setting(0, 0, 10_000),
    "upright": Setting(False),
    "median": Setting(0, choices=(0, 3, 5, 7, 9, 11, 13, 15)),
    "clahe": Setting(0.0, 0, 256),
    "sharpen": Setting(False),
}
