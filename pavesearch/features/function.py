"""A user's plain function, from an RGB image to a vector, as a feature set."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pavesearch.errors import InputError
from pavesearch.features.base import FeatureSet, Stages
from pavesearch.features.settings import COMMON, Setting
from pavesearch.fingerprint import fingerprint


class FunctionFeatures(FeatureSet):
    """The function's keyword parameters with simple defaults become settings."""

    def __init__(self, function: Callable[..., Any], taken: Iterable[str] = ()) -> None:
        self._function = function
        name = getattr(function, "__name__", type(function).__name__).strip("<>")
        # A spec that named a built-in set would later be read as that set.
        self.name = f"own-{name}" if name in taken else name
        self.version = fingerprint(function)
        self.options = _options(function)
        super().__init__()

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        arguments = {name: value for name, value in self.changed.items() if name in self.options}
        try:
            result = self._function(image.copy(), **arguments)
        except Exception as error:
            raise InputError(
                f"Feature function {self.name} failed on an image of {image.shape[1]}x{image.shape[0]} "
                f"pixels: {type(error).__name__}: {error}"
            ) from error
        try:
            row = np.array(result)
        except ValueError:  # ragged
            row = np.empty(0)
        if row.dtype.kind not in "biuf" or not row.size:
            raise InputError(
                f"Feature function {self.name} must return a vector of numbers, not {result!r:.60}."
            )
        stages[f"Values of {self.name}"] = row.ravel()
        return row.ravel()


def _options(function: Callable[..., Any]) -> dict[str, Setting]:
    try:
        parameters = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:  # compiled functions may have no signature
        return {}
    return {
        parameter.name: Setting(parameter.default)
        for parameter in parameters
        if type(parameter.default) in (bool, int, float, str, type(None)) and parameter.name not in COMMON
    }
