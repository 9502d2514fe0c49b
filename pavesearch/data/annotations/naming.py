"""Names for class folders and patch files that any file system takes, and that a study reads back rightly."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from pavesearch.data.annotations.windows import LEFT_OUT
from pavesearch.data.groups import photos_from_paths
from pavesearch.data.labels import SPLIT_PARTS
from pavesearch.data.text import name_key, tidy
from pavesearch.hashing import derive_seed

BACKGROUND = "background"
_UNSAFE = re.compile(r'[<>:"/\\|?*]+')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?")  # Windows reserves these
_VALUE = re.compile(r"\d+|#[0-9a-f]{6}")
_LONGEST = 120  # bytes


def is_value(name: str) -> bool:
    """A class number, a grey value or a colour, which nothing has named."""
    return bool(_VALUE.fullmatch(name))


def class_key(name: str) -> str:
    """Equal for spellings of one class, and empty only for LEFT_OUT."""
    return name_key(name) or name


class Renaming:
    """From the annotations' class names to the user's, whatever their case and spacing."""

    def __init__(self, mapping: Mapping[object, str | None]) -> None:
        self.new_names = {name_key(str(old)): tidy(new or LEFT_OUT) for old, new in mapping.items()}
        self.sound = self.new_names.get(BACKGROUND, "non-crack")
        self.unmarked = {BACKGROUND, "_background_"}

    def __contains__(self, name: object) -> bool:
        return name_key(str(name)) in self.new_names

    def renamed(self, name: str) -> str | None:
        """None for sound pavement."""
        if name not in self:
            return None if name_key(name) in self.unmarked or self._is_sound(name) else name
        new = self.new_names[name_key(name)]
        return None if name_key(name) == BACKGROUND or self._is_sound(new) else new

    def _is_sound(self, name: str) -> bool:
        return name != LEFT_OUT and name_key(name) in (BACKGROUND, name_key(self.sound))


def _safe(text: str) -> str:
    return _UNSAFE.sub("-", tidy(text)).encode()[:_LONGEST].decode(errors="ignore").strip(" .-_@$=+")


def folder_names(classes: Iterable[str]) -> dict[str, str]:
    """Different for different classes, and never one that a study would skip or take for a split."""
    folders: dict[str, str] = {}
    for name in sorted(classes, key=lambda name: (_safe(name) != name, name)):
        folder = _safe(name.removeprefix("#") if is_value(name) else name)
        key = name_key(folder)
        if not folder or is_value(name) or key in SPLIT_PARTS or _DEVICES.fullmatch(key):
            folder = f"class-{folder}".rstrip("-")
        if name_key(folder) in map(name_key, folders.values()):
            folder += _tag(name)
        folders[name] = folder
    return folders


def patch_names(photos: Iterable[str], classes: Iterable[str]) -> dict[str, tuple[str, str]]:
    """For each photo, what stands before and after the position in its patches' names."""
    classes, parts = list(classes), {photo: _split_copy(photo) for photo in photos}
    uses = Counter((stem.casefold(), copy) for stem, copy in parts.values())
    names = {}
    for photo, (stem, copy) in parts.items():
        if uses[stem.casefold(), copy] > 1:
            stem += _tag(photo)
        elif not _is_recognised(stem, classes):
            stem += _tag(stem)
        names[photo] = stem.lstrip("-"), copy
    return names


def _split_copy(photo: str) -> tuple[str, str]:
    """Roboflow's copies of a photo keep their ending, behind the position, so that they stay one group."""
    stem = PurePosixPath(photo).stem
    original, _, ending = stem.rpartition("_")
    return (_safe(original), f"_{_safe(ending)}") if original and ".rf." in ending else (_safe(stem), "")


def _is_recognised(stem: str, classes: list[str]) -> bool:
    """A study does not take a date, a class or a bare word for a photo."""
    keys = photos_from_paths([f"{stem}_x{x}_y0.png" for x in range(2)], "auto", classes).keys
    return keys is not None and keys[0] == stem


def _tag(text: str) -> str:
    return f"-n{derive_seed(text) % 10**9:09d}"
