"""Comparing, ordering and listing the names that users type."""

import re
import unicodedata
from collections.abc import Sequence


def tidy(text: str) -> str:
    """Without stray spaces, and with accents composed (macOS stores them apart)."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(text: str) -> str:
    """Equal for names that differ only in letter case, spaces, underscores and hyphens between words."""
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", " ", tidy(text).casefold())


def natural_key(text: str) -> tuple[list[str | int], str]:
    """Sorts `tile-2` before `tile-10`."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], text


def listed(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
