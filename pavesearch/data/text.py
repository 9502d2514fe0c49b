"""Comparing, ordering and listing the names that users type."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

_INVISIBLE = re.compile("[\\x00-\\x1f\\x7f\\u200b\\ufeff]")


def printable(name: str) -> str:
    """File names can hold bytes that are not text, which nothing could print or save."""
    return name.encode(errors="backslashreplace").decode()


def title_of(source: object) -> str:
    return printable(str(source)) if isinstance(source, Path) else "the DataFrame"


def tidy(text: str) -> str:
    """Without stray spaces, and with accents composed (macOS stores them apart)."""
    return " ".join(_INVISIBLE.sub(" ", unicodedata.normalize("NFC", printable(text))).split())


@lru_cache(maxsize=1024)  # every tile of a photo asks for the same name
def name_key(text: str) -> str:
    """Equal for names that differ only in letter case, a full stop, or what stands between words."""
    plain = unicodedata.normalize("NFKC", tidy(text)).casefold().removesuffix(".")
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", " ", plain)


def natural_key(text: str) -> tuple[list[str | int], str]:
    """Sorts `tile-2` before `tile-10`."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], text


def listed(names: Sequence[str], most: int = 5) -> str:
    shown = printable(", ".join(names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
