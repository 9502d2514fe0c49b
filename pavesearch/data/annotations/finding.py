"""Finding the photos and their annotations in a folder, however a tool has laid them out."""

import os
import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath

from pavesearch.data.annotations.class_lists import Names, class_finder
from pavesearch.data.annotations.formats import coco_entries, read_coco, read_voc, read_yolo
from pavesearch.data.annotations.marks import Annotation
from pavesearch.data.annotations.masks import read_mask
from pavesearch.data.annotations.pairing import MASK_WORDS, PHOTO_WORDS, pair, refuse_doubts, stem_key, words
from pavesearch.data.folders import list_images
from pavesearch.data.text import counted, listed
from pavesearch.errors import InputError

FORMATS = {"voc": "Pascal VOC", "coco": "COCO", "yolo": "YOLO", "masks": "masks"}
RECORD = ".cut.json"  # in a folder of patches

_LISTS = re.compile(r"classes|train|val|valid|test|trainval|default|labelmap|readme.*")  # not YOLO labels
_MASK_ENDING = re.compile(rf"[-_. ](?:{'|'.join(MASK_WORDS)})$")


@dataclass(frozen=True)
class Source:
    """One photo's annotation, not yet read."""

    stem: str
    place: str  # a path, to be compared with the photos'
    file: Path
    read: Callable[[], Annotation]


@dataclass(frozen=True)
class Collection:
    form: str
    photos: dict[str, Source | None]  # by path from the folder of photos
    class_lists: list[Names]  # those that apply
    notes: list[str]


def find_annotated(
    folder: Path, annotations: Path | None, form: str | None, mapped: Container[str]
) -> Collection:
    """Without `form`, the format that covers the most photos."""
    # Given DATASET/images or DATASET/images/train, the annotations may lie beside it.
    above = [each.parent for each in (folder, folder.parent) if each.name.casefold() in PHOTO_WORDS]
    for root in [folder] if annotations else [folder, *above[:1]]:
        if collection := _search(folder, root, annotations, form, mapped):
            return collection
    wanted = FORMATS[form] if form else "Pascal VOC, YOLO or COCO files, or masks,"
    raise InputError(
        f"Found no {wanted} for the photos in {folder}. An annotation file or a mask bears its photo's "
        "name; if they lie elsewhere, give --annotations."
    )


def _search(
    folder: Path, root: Path, annotations: Path | None, form: str | None, mapped: Container[str]
) -> Collection | None:
    base = Path(os.path.commonpath([root, annotations or root]))
    images, others = _listing(root, base)
    if not annotations:
        files, given = images + others, set()
    elif annotations.is_dir():
        pictures, others = _listing(annotations, base, may_lack_images=True)
        files, given = pictures + others, set() if root.is_relative_to(annotations) else set(pictures)
    else:
        files, given = [annotations.relative_to(base).as_posix()], set()

    inside = _prefix(folder, base)
    images = [name for name in images if "segmentationobject" not in words(name)]  # instances, not classes
    masks = given | _masks_among(set(images), _prefix(root, base))
    lists = {name: class_finder(name, [root, annotations or root]) for name in FORMATS}
    sources = _sources(base, files, masks, lists, mapped, form)
    # A picture in a folder such as `annotations` is a photo after all, if no other photo has its name.
    stems = {stem_key(name) for name in images if name not in masks}
    photos = [name for name in images if name not in masks or not {stem_key(name), _mask_key(name)} & stems]
    photos = [name for name in photos if name not in given]
    true_masks = masks.difference(photos)
    sources["masks"] = [source for source in sources["masks"] if source.place in true_masks]

    pairings = {name: pair(photos, [(s.stem, s.place) for s in each]) for name, each in sources.items()}
    covered = {
        name: sum(photo.startswith(inside) for photo in pairs) + len(doubts)
        for name, (pairs, doubts) in pairings.items()
        if form in (None, name)
    }
    if not covered[form := max(covered, key=covered.__getitem__)]:
        return None
    pairs, doubts = pairings[form]
    refuse_doubts(doubts)
    notes = []
    if rivals := [name for name, count in covered.items() if count and name != form]:
        notes.append(f"There is more than one format; --format {' or '.join(rivals)} reads another.")
    used = {sources[form][position].place for position in pairs.values()}
    lost = [source.place for source in sources[form] if source.place not in used]
    if form == "masks":
        lost += [name for name in photos if name in masks and name not in pairs]
        photos = [name for name in photos if name not in masks or name in pairs]
    if lost := [name for name in lost if form != "yolo" or not _LISTS.fullmatch(stem_key(name))]:
        notes.append(f"No photo was found for {counted(len(lost), 'annotation')}: {listed(lost)}.")
    found = {
        photo.removeprefix(inside): sources[form][pairs[photo]] if photo in pairs else None
        for photo in photos
        if photo.startswith(inside)
    }
    folders = sorted({source.file.parent for source in found.values() if source})
    return Collection(form, found, list(map(lists[form], folders)), notes)


def _listing(folder: Path, base: Path, may_lack_images: bool = False) -> tuple[list[str], list[str]]:
    """Images and other files as paths from `base`, less the patches of earlier cuts."""
    try:
        images, others = list_images(folder)
    except InputError:
        if not may_lack_images:
            raise
        images, others = [], sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*.*"))
    tops = {Path(name).parent.parent for name in images}
    earlier = tuple(f"{top.as_posix()}/" for top in tops if (folder / top / RECORD).exists())
    prefix = _prefix(folder, base)
    images, others = ([prefix + n for n in names if not n.startswith(earlier)] for names in (images, others))
    return images, others


def _prefix(folder: Path, base: Path) -> str:
    return "" if folder == base else f"{folder.relative_to(base).as_posix()}/"


def _mask_key(name: str) -> str:
    return _MASK_ENDING.sub("", stem_key(name))


def _masks_among(images: set[str], top: str) -> set[str]:
    """Pictures whose folder or name says so, and a PNG file beside a JPEG file of the same name."""
    jpegs = {name.rpartition(".")[0] for name in images if name.lower().endswith((".jpg", ".jpeg"))}
    masks = set()
    for name in images:
        folders = [words(folder) for folder in reversed(name.removeprefix(top).split("/")[:-1])]
        telling = next((each for each in folders if each & (MASK_WORDS | PHOTO_WORDS)), frozenset())
        is_twin = name.lower().endswith(".png") and name[:-4] in jpegs
        if telling & MASK_WORDS or _mask_key(name) != stem_key(name) or is_twin:
            masks.add(name)
    return masks


def _sources(
    base: Path,
    files: list[str],
    masks: set[str],
    lists: dict[str, Callable[[Path], Names]],
    mapped: Container[str],
    form: str | None,
) -> dict[str, list[Source]]:
    found: dict[str, list[Source]] = {name: [] for name in FORMATS}

    def yolo(path: Path) -> Annotation:
        return read_yolo(path, lists["yolo"](path.parent))

    def mask(path: Path) -> Annotation:
        return read_mask(path, lists["masks"](path.parent), mapped)

    for name in files:
        path, ending = base / name, name.rpartition(".")[2].lower()
        if name in masks:
            found["masks"].append(Source(_mask_key(name), name, path, partial(mask, path)))
        elif ending == "xml":
            found["voc"].append(Source(stem_key(name), name, path, partial(read_voc, path)))
        elif ending == "txt":
            found["yolo"].append(Source(stem_key(name), name, path, partial(yolo, path)))
        elif ending == "json" and form in (None, "coco"):
            for file, image, objects in coco_entries(path):
                place = f"{name}/{PureWindowsPath(file).as_posix()}"
                found["coco"].append(Source(stem_key(place), place, path, partial(read_coco, image, objects)))
    return found
