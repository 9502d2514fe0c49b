"""A version for users' own code, which changes when the code or what it captured does."""

import functools
import hashlib
import inspect
import pickle
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from pavesearch.hashing import stable_key

_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def fingerprint(thing: Any) -> str:
    """The same in every process, until its code, closure, defaults or the globals it reads change.

    The rest of its file does not count: a script must be free to ask for more repeats of its own study.
    """
    return stable_key(_content(thing, ()))


def _content(thing: Any, above: tuple[int, ...]) -> Any:
    """Something JSON-like that stands for `thing`. `above` holds what is being described, to end cycles."""
    if thing is None or isinstance(thing, bool | int | float | str):
        return thing
    if id(thing) in above:
        return "cycle"
    inner = functools.partial(_content, above=(*above, id(thing)))
    match thing:
        case list() | tuple():
            return [inner(item) for item in thing]
        case set() | frozenset():
            return sorted(stable_key(inner(item)) for item in thing)
        case dict():
            return inner(list(thing.items()))
        case np.ndarray() if not thing.dtype.hasobject:
            return [thing.dtype.str, thing.shape, _digest(thing.tobytes())]
        case CodeType():
            return [_digest(thing.co_code), thing.co_names, inner(thing.co_consts)]
        case functools.partial():
            return inner([thing.func, thing.args, thing.keywords])
        case MethodType():
            return inner([thing.__func__, thing.__self__])
        case FunctionType():
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            if _is_library(thing):
                return [_source(thing), thing.__qualname__, inner(cells)]
            used = {
                name: thing.__globals__[name] for name in _names(thing.__code__) if name in thing.__globals__
            }
            return inner([thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells, used])
        case ModuleType():
            return [thing.__name__, _source(thing)]
        case type():
            if _is_library(thing):
                return [thing.__module__, thing.__qualname__]
            members = {k: v for k, v in vars(thing).items() if k[:2] != "__" or _is_own(v)}
            members.pop("_abc_impl", None)
            return [thing.__qualname__, inner([members, thing.__bases__])]
        case property():
            return inner(thing.fget)
        case functools.cached_property():
            return inner(thing.func)
    if hasattr(thing, "get_params"):  # a scikit-learn estimator, whose steps may be the user's own
        return inner([type(thing), thing.get_params(deep=False)])
    if hasattr(thing, "__wrapped__"):  # a decorator's object, which may hold a cache or compiled code
        return inner(thing.__wrapped__)
    if hasattr(thing, "__dict__") and not _is_library(type(thing)):
        return inner([type(thing), vars(thing)])
    try:
        return _digest(pickle.dumps(thing))
    except (TypeError, AttributeError, pickle.PicklingError):  # a lock or an open file: no part of the values
        return inner(type(thing))


def _is_own(member: Any) -> bool:
    """Whether a special method is the user's, and not one that a library put there."""
    return isinstance(member, FunctionType) and not _is_library(member)


def _names(code: CodeType) -> list[str]:
    nested = (name for const in code.co_consts if isinstance(const, CodeType) for name in _names(const))
    return [*code.co_names, *nested]


def _is_library(thing: Any) -> bool:
    if thing.__module__ == "builtins" or str(thing.__module__).startswith("pavesearch."):
        return True
    return _file(thing).startswith(_LIBRARIES)


def _file(thing: Any) -> str:
    try:
        return inspect.getfile(thing)
    except (TypeError, OSError):  # built in, or typed at a prompt
        return ""


def _source(thing: Any) -> str:
    path = Path(_file(thing))
    return _digest(path.read_bytes()) if path.suffix == ".py" and path.is_file() else ""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
