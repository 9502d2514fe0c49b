"""Names with settings (`ssa:population=30`), and users' own objects (`file.py:Name`)."""

import difflib
import importlib
import importlib.util
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from pavesearch.errors import InputError
from pavesearch.hashing import stable_key

_SPEC = re.compile(r"(?P<name>[^=]+?\.py:\w+|[^:=,]+)(?::(?P<settings>.*))?")
USER_MODULE_PREFIX = "pavesearch_plugin_"


def split_specs(text: str) -> list[str]:
    """Split `ssa:population=30,x=1,woa` into names. A bare `key=value` belongs to the name before it."""
    specs: list[str] = []
    for piece in filter(None, (piece.strip() for piece in text.split(","))):
        if specs and re.match(r"[\w.-]+=", piece):
            specs[-1] += f",{piece}"
        else:
            specs.append(piece)
    return specs


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Return the name and its settings. Numbers, `true`, `false` and `null` are typed; the rest is text."""
    match = _SPEC.fullmatch(spec.strip())
    pairs = [pair.partition("=") for pair in (match["settings"] or "").split(",") if pair] if match else []
    if not match or not all(key and equals for key, equals, _ in pairs):
        raise InputError(f"Cannot read {spec!r}: write NAME or NAME:setting=value,setting=value.")
    return match["name"], {key.strip(): _typed(value.strip()) for key, _, value in pairs}


def format_spec(name: str, settings: Mapping[str, Any]) -> str:
    """The inverse of `parse_spec`, with the settings in alphabetical order."""
    pairs = (
        f"{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in sorted(settings.items())
    )
    return f"{name}:{','.join(pairs)}" if settings else name


def _typed(text: str) -> Any:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not one of `known`, with the nearest one suggested."""
    names = list(known)
    hint = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, names, n=1))
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names) or 'none'}.")


class Registry:
    """The built-in objects of one kind, as `module:attribute`, imported on first use."""

    def __init__(self, kind: str, entries: Mapping[str, str]) -> None:
        self.kind = kind
        self._entries = dict(entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def load(self, name: str) -> Any:
        """Return the object for a built-in name or for `file.py:Name`."""
        if name in self._entries:
            module, attribute = self._entries[name].split(":")
            return getattr(importlib.import_module(module), attribute)
        file, _, attribute = name.rpartition(":")
        if not file.endswith(".py"):
            raise unknown(self.kind, name, self)
        user_module = _import_file(Path(file).expanduser().resolve())
        if not hasattr(user_module, attribute):
            raise InputError(f"{file} defines no {attribute!r}.")
        return getattr(user_module, attribute)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    name = USER_MODULE_PREFIX + stable_key(str(path), path.read_bytes().hex())
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Compiled here because a cached .pyc misses an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        except Exception as error:
            del sys.modules[name]
            raise InputError(f"Importing {path} failed: {type(error).__name__}: {error}") from error
    return sys.modules[name]
