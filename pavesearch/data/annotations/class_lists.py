"""The files in which annotation tools name their class numbers and mask colours."""

import csv
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

import yaml

from pavesearch.data.annotations.masks import colour_name
from pavesearch.data.annotations.pairing import MASK_WORDS, PHOTO_WORDS, words
from pavesearch.data.labels import SPLIT_PARTS
from pavesearch.data.text import tidy
from pavesearch.errors import InputError

Names = dict[str, str]

_INNER_FOLDERS = {*MASK_WORDS, *PHOTO_WORDS, *SPLIT_PARTS}


def _lines(text: str) -> Names:
    return {str(number): line for number, line in enumerate(text.rstrip().splitlines())}


def _ultralytics(text: str) -> Names:
    settings = yaml.load(text, yaml.BaseLoader)  # builds only strings, so a class `no` stays a word
    names = settings.get("names", {}) if isinstance(settings, dict) else {}
    return names if isinstance(names, dict) else {str(number): name for number, name in enumerate(names)}


def _cvat_colours(text: str) -> Names:
    rows = [line.rsplit(":", 3) for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return {colour_name(*map(int, colour.split(","))): name for name, colour, *_ in rows}


def _roboflow_values(text: str) -> Names:
    return {row[0].strip(): row[1] for row in csv.reader(text.splitlines()[1:]) if row}


_READERS: dict[str, dict[str, Callable[[str], Names]]] = {
    "yolo": {
        **dict.fromkeys(["data.yaml", "*.yaml", "*.yml"], _ultralytics),
        **dict.fromkeys(["classes.txt", "*.names", "_darknet.labels"], _lines),
    },
    "masks": {"labelmap.txt": _cvat_colours, "_classes.csv": _roboflow_values},
}


def class_finder(form: str, roots: Collection[Path]) -> Callable[[Path], Names]:
    """A function from a folder to the nearest list: in it, or above it within the dataset."""

    @cache
    def nearest(folder: Path) -> Names:
        for pattern, read in _READERS.get(form, {}).items():
            for path in sorted(folder.glob(pattern)):
                try:
                    names = {} if path.name[0] == "." else read(path.read_text(encoding="utf-8-sig"))
                    if names:
                        return {key: tidy(name) or key for key, name in names.items()}
                except (ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
                    raise InputError(
                        f"Cannot read class names from {path}. Mend it, and save it as UTF-8."
                    ) from error
        is_inside = any(root in folder.parents for root in roots) or words(folder.name) & _INNER_FOLDERS
        return nearest(folder.parent) if is_inside else {}

    return nearest
