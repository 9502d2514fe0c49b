"""Which rows belong together: source photos read from file names, joined with copies."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pavesearch.data.text import counted, name_key
from pavesearch.errors import InputError

# Tried in this order on the name without its extension. The first group is the photo.
_TILE_NAMES = [
    re.compile(r"(.+?)[-_ ](?:r|row|x|y)_?\d+[-_]?(?:c|col|x|y)_?\d+", re.IGNORECASE),
    re.compile(r"(.+?)[-_ ](?:tile|patch|crop|aug)[-_ ]?\d+(?:[-_]\d+)*", re.IGNORECASE),
    re.compile(r"(.+)-\d+(?:_\d+)?"),
    re.compile(r"(.+)_\d+_\d+"),
    re.compile(r"(.+)_\d+"),
]
# Roboflow names every augmented copy of photo.jpg photo_jpg.rf.HASH.jpg.
_ROBOFLOW = re.compile(r"_[a-z]+\.rf\.[0-9a-f]+$", re.IGNORECASE)
# A date and then a time or a counter: cameras and phones name whole photos so.
_DATED = re.compile(
    r"\D*(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d(?:(?:[-_ T.]\d\d){0,3}|[-_ ]\D*\d+)"
)
_COUNTER_WORDS = re.compile(r"_?(?:img|image|dsc[nf]?|dji|pic|picture|photo|frame|tile|patch|sample)")
_LEAST_SHARING = 0.1


@dataclass(frozen=True)
class Photos:
    """A key per row, equal within a source photo, and how it was found. No keys: none is known."""

    keys: Sequence[Hashable] | None
    origin: str


def renumber(groups: np.ndarray) -> np.ndarray:
    """Numbers from 0 in order of first appearance, so that only the partition matters."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def number_keys(keys: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)


def join(groups: np.ndarray, linked_rows: Iterable[Sequence[int]]) -> np.ndarray:
    """Merge the groups of rows that are linked, directly or through others."""
    parent = list(range(groups.max() + 1))

    def root(group: int) -> int:
        while parent[group] != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    for first, *others in linked_rows:
        for other in others:
            parent[root(groups[other])] = root(groups[first])
    return renumber(np.array([root(group) for group in range(len(parent))])[groups])


def shared_sets(groups: np.ndarray) -> list[list[int]]:
    """The rows of each group that has more than one."""
    sets: dict[int, list[int]] = {}
    for row in np.flatnonzero(np.bincount(groups)[groups] > 1).tolist():
        sets.setdefault(groups[row], []).append(row)
    return list(sets.values())


def is_path_rule(spec: str) -> bool:
    return spec == "folder" or spec.startswith(("folder:", "name:"))


def folder_names(names: Sequence[str], spec: str) -> list[str]:
    """For `folder`, the folder that holds each file; for `folder:N`, the Nth from the top."""
    if not re.fullmatch(r"folder(:[1-9][0-9]*)?", spec):
        raise InputError(f"{spec!r} is not a folder level. Write folder, or folder:N with N from 1.")
    level = int(spec.partition(":")[2] or 0)
    if shallow := next((name for name in names if name.count("/") < max(level, 1)), None):
        raise InputError(f"{shallow} does not lie deep enough for {spec!r}. Move it, or give another level.")
    return [name.split("/")[level - 1 if level else -2] for name in names]


def photos_from_paths(names: Sequence[str], spec: str, labels: Iterable[str]) -> Photos:
    """Source photos of files given as relative paths, by the rule that `--groups` names."""
    if spec == "auto":
        return _guess_photos(names, {name_key(label) for label in set(labels)})
    if not is_path_rule(spec):
        raise InputError(f"--groups {spec!r} is unknown. Give auto, none, name:REGEX, folder or folder:N.")
    if spec.startswith("folder"):
        keys = folder_names(names, spec)
        return Photos(keys, f"folder ({names[0]} is in {keys[0]})")
    try:
        pattern = re.compile(spec.removeprefix("name:"))
    except re.error as error:
        raise InputError(f"--groups {spec!r} is not a regular expression: {error}.") from error
    keys = []
    for name in names:
        if not (match := pattern.search(name.rpartition("/")[2])):
            raise InputError(f"--groups {spec!r} does not match {name}. It must match every file name.")
        keys.append("/".join(match.groups("")) or match[0])
    return Photos(keys, f"file name ({names[0]} is in {keys[0]})")


def _guess_photos(names: Sequence[str], classes: set[str]) -> Photos:
    files = [name.rpartition("/")[2] for name in names]
    full_stems = [file.rpartition(".")[0] or file for file in files]
    stems = [_ROBOFLOW.sub("", stem) for stem in full_stems]
    found = [_photo_of(stem, classes) for stem in stems]
    if len(set(found) - {None}) <= len(classes):
        # So few prefixes, such as pos-1 and neg-1, name kinds of image unless they are numbered.
        found = [photo if photo and re.search(r"\d", photo) else None for photo in found]
    known = set(found)
    found = [
        photo or (stem if stem in known or stem != full else None)
        for photo, stem, full in zip(found, stems, full_stems, strict=True)
    ]
    tiles = Counter(found)
    sharing = [row for row, photo in enumerate(found) if photo and tiles[photo] > 1]
    if len(sharing) < _LEAST_SHARING * len(names):
        return Photos(None, "the file names show no source photos")
    origin = f"source photo, read from the file names ({files[sharing[0]]} is from {found[sharing[0]]}"
    if tiles[None]:
        origin += f"; none for {counted(tiles[None], 'name')}"
    return Photos([photo or name for photo, name in zip(found, names, strict=True)], origin + ")")


def _photo_of(stem: str, classes: set[str]) -> str | None:
    if _DATED.fullmatch(stem):
        return None
    for pattern in _TILE_NAMES:
        if match := pattern.fullmatch(stem):
            key = name_key(match[1])
            if not (key in classes or _COUNTER_WORDS.fullmatch(key) or _is_day(match[1])):
                return match[1]
    return None


def _is_day(prefix: str) -> bool:
    return bool(re.fullmatch(r"\D*(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d", prefix))
