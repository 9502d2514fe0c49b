"""Finding the images in a folder, and reading classes and splits from its layout."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pavesearch.data.groups import folder_names
from pavesearch.data.images import IMAGE_SUFFIXES
from pavesearch.data.labels import SPLIT_PARTS
from pavesearch.data.limits import MAX_ROWS, check_limit
from pavesearch.data.text import counted, listed, name_key, natural_key
from pavesearch.errors import InputError

_JUNK = {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "__pycache__"}
_JUNK |= {"contact-sheet.jpg", "patches.csv", "photos.csv"}  # what `cut` leaves beside its patches
# Listed with the images, so that they are refused by name and not dropped.
_UNSUPPORTED = (".heic", ".heif", ".avif", ".gif", ".jp2", ".jxl")
# SDNET2018: C(racked) or U(ncracked), then D(eck), P(avement) or W(all).
_SDNET_FOLDER = re.compile("[CU][DPW]", re.IGNORECASE)
_CRACK_WORDS = re.compile("crack|positive|negative", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """Labelled files. Parts (train, val, test) and SDNET2018's surfaces are None where there are none."""

    names: list[str]
    labels: list[str]
    parts: list[str] | None
    surfaces: list[str] | None


def list_images(folder: Path) -> tuple[list[str], list[str]]:
    """Relative paths of the images under a folder, in natural order, and of the other files."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from error

    images: list[str] = []
    others: list[str] = []
    for parent, subfolders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        inside = here.relative_to(folder)
        if here.is_symlink() and any(here.samefile(folder / above) for above in inside.parents):
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not _is_junk(name)]
        prefix = f"{inside.as_posix()}/" if inside.parts else ""
        for name in files:
            if not _is_junk(name):
                is_image = name.lower().endswith(IMAGE_SUFFIXES + _UNSUPPORTED)
                (images if is_image else others).append(prefix + name)
        check_limit(len(images), MAX_ROWS, "images", "Use a sample of them")
    if not images:
        raise InputError(f"{folder} holds no JPEG, PNG, BMP, TIFF or WebP images.")
    return sorted(images, key=natural_key), sorted(others)


def read_layout(folder: Path, label: str | None, notes: list[str]) -> Layout:
    names, others = list_images(folder)
    if others:
        notes.append(f"Ignored, not images: {listed(others)}.")
    if label is not None and not label.startswith("folder"):
        raise InputError(
            f"{folder} is a folder, so it has no column {label!r}. Give --label folder:N or none."
        )
    folders = {name: name.split("/")[:-1] for name in names}
    parts = _take_split_level(folders)
    if label is not None:
        labels = folder_names(names, label)
        return Layout(names, labels, [parts[name] for name in names] if parts else None, None)

    level = _class_level({tuple(path) for path in folders.values()}, notes)
    unlabelled = [name for name in names if len(folders[name]) <= level]
    if len(unlabelled) == len(names):
        raise InputError(
            f"{folder} has no class folders. Put the images of each class in a folder of their own, "
            "or give a table of file names and labels. `pavesearch cut` makes them from annotated photos."
        )
    if unlabelled:
        notes.append(f"Ignored {counted(len(unlabelled), 'image')} in no class folder: {listed(unlabelled)}.")
        names = [name for name in names if len(folders[name]) > level]
    labels, surfaces = [folders[name][level] for name in names], None
    if {label.lower() for label in set(labels)} <= {"images", "masks", "labels", "annotations"}:
        raise InputError(
            f"{folder} has no class folders, only {listed(sorted(set(labels)))}. `pavesearch cut` makes them "
            "from annotated photos; a table of file names and labels works too."
        )
    if all(_SDNET_FOLDER.fullmatch(label) for label in set(labels)):
        notes.append("Read as SDNET2018: CD, CP and CW are crack; UD, UP and UW are non-crack.")
        surfaces = [label[1].upper() for label in labels]
        labels = ["crack" if label[0] in "Cc" else "non-crack" for label in labels]
    return Layout(names, labels, [parts[name] for name in names] if parts else None, surfaces)


def _is_junk(name: str) -> bool:
    return name.startswith(".") or name.lower() in _JUNK


def _take_split_level(folders: dict[str, list[str]]) -> dict[str, str] | None:
    """Each file's train/val/test part, if one level of the folders says it. That level is removed."""
    paths = {tuple(path) for path in folders.values()}
    for level in range(max(map(len, paths))):
        found = {path[level]: SPLIT_PARTS.get(name_key(path[level])) for path in paths if len(path) > level}
        strays = sorted(name for name, part in found.items() if part is None)
        if len(strays) == len(found) or (strays and len(set(found.values())) < 3):
            continue
        if strays:
            raise InputError(f"{listed(strays)} lies beside the train and test folders. Move it into one.")
        return {
            name: SPLIT_PARTS[name_key(path.pop(level))] if len(path) > level else "train"
            for name, path in folders.items()
        }
    return None


def _class_level(paths: set[tuple[str, ...]], notes: list[str]) -> int:
    """The depth of the class folders: the first at which the tree branches, unless the next says more."""
    depth = max(map(len, paths))
    levels = [{path[level] for path in paths if len(path) > level} for level in range(depth)]
    level = next((level for level, names in enumerate(levels) if len(names) > 1), max(depth - 1, 0))
    if level + 1 >= depth or any(len(path) == level + 1 for path in paths):
        return level
    outer, inner = sorted(levels[level]), sorted(levels[level + 1])
    if all(_SDNET_FOLDER.fullmatch(name) for name in inner):
        return level + 1
    branches = {path[level : level + 2] for path in paths if len(path) > level}
    if len(inner) > 1 and len(branches) == len(outer) * len(inner):
        # Every folder has the same sub-folders, as in road/class or class/road.
        if any(map(_CRACK_WORDS.search, inner)) and not any(map(_CRACK_WORDS.search, outer)):
            level, outer, inner = level + 1, inner, outer
        notes.append(f"The classes are {listed(outer)}, not {listed(inner)}; --label folder:N changes that.")
    return level
