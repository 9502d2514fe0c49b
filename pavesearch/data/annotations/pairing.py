"""Which annotation belongs to which photo: the same name, and of several, the most similar folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from pavesearch.data.images import IMAGE_SUFFIXES
from pavesearch.data.text import tidy
from pavesearch.errors import InputError

PHOTO_WORDS = {"image", "images", "img", "imgs", "jpegimages", "photos"}
MASK_WORDS = {
    *("mask", "masks", "label", "labels", "lab", "annotation", "annotations", "ann"),
    *("gt", "groundtruth", "truth", "seg", "segmentation", "segmentationclass"),
}


@lru_cache(maxsize=4096)
def words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", text.casefold()))


def stem_key(name: str) -> str:
    """Some tools add their ending to the photo's, as in road.jpg.xml."""
    stem = PurePosixPath(tidy(name).casefold()).stem
    return stem.rpartition(".")[0] if stem.endswith(IMAGE_SUFFIXES) else stem


def _place(name: str) -> frozenset[str]:
    return words(name.rpartition("/")[0]) - PHOTO_WORDS - MASK_WORDS


def _likeness(photo: str, source: str) -> tuple[int, ...]:
    ours, theirs = PurePosixPath(photo), PurePosixPath(source)
    return (
        len(_place(photo) & _place(source)),
        len(set(ours.parts) & set(theirs.parts)),
        -len(_place(photo) ^ _place(source)),
    )


def pair(photos: Sequence[str], sources: Sequence[tuple[str, str]]) -> tuple[dict[str, int], list[str]]:
    """Each photo's position in `sources`, which are (stem key, path); and the pairs that stay in doubt."""
    by_stem = defaultdict(list)
    for photo in photos:
        by_stem[stem_key(photo)].append(photo)
    places = frozenset().union(*map(_place, photos))
    offers = defaultdict(list)
    doubts = []
    for position, (stem, source) in enumerate(sources):
        # road-b/1.xml is never about road-a/1.jpg, if there are photos in road-b.
        fitting = [photo for photo in by_stem[stem] if _place(source) & places <= _place(photo)]
        ranked = sorted(((_likeness(photo, source), photo) for photo in fitting), reverse=True)
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            doubts.append(f"{source} could belong to {ranked[1][1]} or {ranked[0][1]}")
        elif ranked:
            offers[ranked[0][1]].append((ranked[0][0], position))
    for photo, offered in offers.items():
        offered.sort(reverse=True)
        if len(offered) > 1 and offered[0][0] == offered[1][0]:
            doubts.append(f"{photo} has two: {sources[offered[1][1]][1]} and {sources[offered[0][1]][1]}")
    return {photo: offered[0][1] for photo, offered in offers.items()}, doubts


def refuse_doubts(doubts: Sequence[str]) -> None:
    if doubts:
        raise InputError(
            f"The annotations are ambiguous: {doubts[0]}. Name one set with --annotations or --format, "
            "or lay the annotations out in the same folders as the photos."
        )
