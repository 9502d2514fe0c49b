"""A description of a user's estimator that is the same in every process and changes when it does."""

import hashlib
import inspect
import re
import sys
from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import numpy as np


def is_plain(value: Any) -> bool:
    """Whether JSON gives the value back as it was."""
    return value is None or isinstance(value, bool | int | float | str)


def label(value: Any) -> str:
    """A short name for an object, free of memory addresses."""
    text = getattr(value, "__name__", None) or repr(value)
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())


def describe(value: Any) -> Any:
    """JSON-like: parameters all the way down, with the code of classes and functions."""
    if is_plain(value):
        return value
    if isinstance(value, type):
        return [_code_of(each) for each in value.__mro__]
    if isinstance(value, FunctionType):
        bound = [*(value.__defaults__ or ()), *(cell.cell_contents for cell in value.__closure__ or ())]
        # Functions among them go by name: one that calls itself is in its own closure.
        return [_code_of(value), [label(each) if callable(each) else describe(each) for each in bound]]
    if isinstance(value, partial):
        return describe([value.func, value.args, value.keywords])
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, describe(value.co_consts)]
    if hasattr(value, "get_params"):
        return [describe(type(value)), describe(value.get_params(deep=False))]
    if isinstance(value, Mapping):
        return {label(key): describe(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [describe(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(label, value))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return [value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()]
    return label(value)


def _code_of(thing: type | FunctionType) -> Any:
    """The source, or bytecode if it was typed at a prompt. For scikit-learn, the version says as much."""
    package = thing.__module__.partition(".")[0]
    version = getattr(sys.modules.get(package), "__version__", None)
    if package in sys.stdlib_module_names or package == "sklearn":
        return [thing.__qualname__, str(version)]
    if thing.__name__ == "<lambda>" and isinstance(thing, FunctionType):
        return describe(thing.__code__)  # its source would be the whole line, other lambdas included
    try:
        code = inspect.getsource(thing)
    except (OSError, TypeError):
        members = vars(thing).values() if isinstance(thing, type) else [thing]
        code = describe([each.__code__ for each in members if isinstance(each, FunctionType)])
    return [thing.__qualname__, str(version), code]
