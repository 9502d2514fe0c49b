"""Classifying image files: a patch as it is, and a whole photo tile by tile."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from PIL import ExifTags, Image

from pavesearch.data.images import decode_image
from pavesearch.data.limits import MAX_PIXELS, check_limit
from pavesearch.data.text import printable
from pavesearch.errors import InputError
from pavesearch.features.base import using_threads
from pavesearch.predict.card import PatchSizes, Size
from pavesearch.predict.overlay import draw_overlay
from pavesearch.predict.sources import ImageFile

if TYPE_CHECKING:
    from pavesearch.predict.saved import SavedModel, Verdicts

COLUMNS = ("path", "label", "confidence", "x", "y", "width", "height", "unsure", "unlike_training", "problem")
WHOLE_PHOTO_FACTOR = 2  # our choice: a side this many times the usual patch's makes a whole photo
TILES_AT_ONCE = 256
# Threads share the GIL, which the features of a small tile hold for most of their time.
MOST_THREADS, LEAST_THREADED_PIXELS = 4, 128 * 128


@dataclass(frozen=True)
class Tiling:
    mm_per_pixel: float | None = None  # of the photos
    training_mm_per_pixel: float | None = None
    unsure_below: float = 0.6  # our choice

    def __post_init__(self) -> None:
        scales = [scale for scale in (self.mm_per_pixel, self.training_mm_per_pixel) if scale is not None]
        if len(scales) == 1:
            raise InputError("Give millimetres per pixel for both the photos and the training patches.")
        if not all(0 < scale < math.inf for scale in scales):
            raise InputError("Millimetres per pixel must be a number above 0.")
        if not 0 <= self.unsure_below <= 1:
            raise InputError(f"unsure_below is a confidence from 0 to 1, got {self.unsure_below!r}.")

    @property
    def zoom(self) -> float:
        return (self.mm_per_pixel or 1) / (self.training_mm_per_pixel or 1)


@dataclass
class Finding:
    """What was made of one file, in values that JSON can hold. The lists have an entry per tile."""

    path: str
    problem: str = ""
    tiled: bool = False
    odd_size: bool = False  # a single patch, of a size that no training image had
    position: list[float] | None = None  # longitude, latitude
    boxes: list[list[int]] = field(default_factory=list)  # x, y, width, height in the upright photo
    labels: list[int] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)
    unsure: list[bool] = field(default_factory=list)
    unlike: list[bool] = field(default_factory=list)


def rows_of(finding: Finding, classes: Sequence[str]) -> Iterator[dict[str, Any]]:
    if finding.problem:
        yield dict.fromkeys(COLUMNS) | {"path": finding.path, "problem": finding.problem}
    tiles = zip(
        finding.labels, finding.confidences, finding.boxes, finding.unsure, finding.unlike, strict=True
    )
    for label, confidence, box, unsure, unlike in tiles:
        place = box if finding.tiled else [None] * 4
        cells = (finding.path, classes[label], confidence, *place, unsure, unlike, None)
        yield dict(zip(COLUMNS, cells, strict=True))


def tile_starts(length: int, side: int) -> list[int]:
    """Side by side; the last tile is moved back to end at the edge, so that it has the full size."""
    return [*range(0, length - side, side), max(length - side, 0)]


def is_whole_photo(size: Size, patches: PatchSizes) -> bool:
    return any(
        side >= WHOLE_PHOTO_FACTOR * usual and side > largest
        for side, usual, largest in zip(size, patches.median, patches.largest, strict=True)
    )


def is_odd_size(size: Size, patches: PatchSizes) -> bool:
    return not all(a <= b <= c for a, b, c in zip(patches.smallest, size, patches.largest, strict=True))


@dataclass(frozen=True)
class Inspector:
    """A model and how to apply it. It is sent to workers as it is."""

    model: "SavedModel"
    tiling: Tiling
    overlays: bool = True
    cpus: int | None = None  # None is all

    @property
    def threads(self) -> int:
        """How many tiles, or photos, are worth working on at once."""
        sets = (self.model.require_features(), *self.model.other_features)
        patches, threaded = (
            self.model.card.patches,
            all(part.threaded for each in sets for part in each.parts),
        )
        if not (threaded and patches and math.prod(patches.median) >= LEAST_THREADED_PIXELS):
            return 1
        return min(self.cpus or cv2.getNumberOfCPUs(), MOST_THREADS)

    def inspect(self, files: Sequence[ImageFile]) -> list[tuple[Finding, bytes | None]]:
        """For each file, its finding and a whole photo's overlay. A bad file is a finding with a problem."""
        results, patches = [], []
        for file in files:
            finding, overlay = Finding(printable(file.name), file.problem), None
            try:
                overlay = None if file.problem else self._inspect_photo(file.content, finding)
            except InputError as error:
                finding = Finding(finding.path, str(error))
            if not (finding.problem or finding.labels):
                patches.append((finding, file.content))
            results.append((finding, overlay))
        if patches:
            self._inspect_patches(patches)
        return results

    def _inspect_patches(self, patches: list[tuple[Finding, bytes]]) -> None:
        try:
            scores, unlike = self.model.judge_files([content for _, content in patches])
        except InputError as error:
            if len(patches) == 1:
                patches[0][0].problem, patches[0][0].boxes = str(error), []
            else:
                for patch in patches:
                    self._inspect_patches([patch])
            return
        for row, (finding, _) in enumerate(patches):
            self._enter(finding, (scores[row : row + 1], unlike[row : row + 1]))

    def _inspect_photo(self, content: bytes, finding: Finding) -> bytes | None:
        """A patch that needs no rescaling is left unlabelled, to be judged together with others."""
        patches = self.model.card.patches
        assert patches
        photo = decode_image(content)
        pixels = _rescaled(photo, self.tiling.zoom)
        size = pixels.shape[1], pixels.shape[0]
        finding.tiled = is_whole_photo(size, patches)
        finding.odd_size = not finding.tiled and is_odd_size(size, patches)
        width, height = map(min, size, patches.median) if finding.tiled else size
        corners = list(product(tile_starts(size[1], height), tile_starts(size[0], width)))
        to_photo = np.tile(np.divide(photo.shape[1::-1], size), 2)
        edges = np.rint([(x, y, x + width, y + height) for y, x in corners] * to_photo).astype(int)
        finding.boxes = np.hstack([edges[:, :2], edges[:, 2:] - edges[:, :2]]).tolist()
        if finding.tiled or pixels is not photo:
            for first in range(0, len(corners), TILES_AT_ONCE):
                some = corners[first : first + TILES_AT_ONCE]
                tiles = [pixels[y : y + height, x : x + width] for y, x in some]
                with using_threads(self.threads):
                    self._enter(finding, self.model.judge_tiles(tiles))
        if not finding.tiled:
            return None
        finding.position = read_position(content)
        return draw_overlay(photo, finding, self.model.card) if self.overlays else None

    def _enter(self, finding: Finding, verdicts: "Verdicts | tuple[np.ndarray, np.ndarray]") -> None:
        scores, unlike = verdicts
        finding.labels += scores.argmax(axis=1).tolist()
        finding.confidences += scores.max(axis=1).tolist()
        finding.unsure += (scores.max(axis=1) < self.tiling.unsure_below).tolist()
        finding.unlike += unlike.tolist()


def _rescaled(photo: np.ndarray, zoom: float) -> np.ndarray:
    if zoom == 1:
        return photo
    width, height = (max(1, round(min(side * zoom, MAX_PIXELS))) for side in photo.shape[1::-1])
    check_limit(width * height, MAX_PIXELS, "rescaled pixels", "Check the millimetres per pixel")
    return cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)


def read_position(content: bytes) -> list[float] | None:
    """Longitude and latitude from EXIF, if the camera had a fix."""
    tag = ExifTags.GPS
    try:
        # The base method reads what the header holds; PNG's own would decode the picture again.
        gps = Image.Image.getexif(Image.open(io.BytesIO(content))).get_ifd(ExifTags.IFD.GPSInfo)
        longitude, latitude = (
            sum(float(part) / 60**power for power, part in enumerate(gps[angle]))
            * (-1 if gps[side] in ("W", "S") else 1)
            for angle, side in (
                (tag.GPSLongitude, tag.GPSLongitudeRef),
                (tag.GPSLatitude, tag.GPSLatitudeRef),
            )
        )
    except (OSError, ValueError, KeyError, TypeError, SyntaxError, ZeroDivisionError):
        return None
    has_fix = gps.get(tag.GPSStatus) != "V" and (longitude or latitude)
    return [longitude, latitude] if has_fix and abs(longitude) <= 180 and abs(latitude) <= 90 else None
