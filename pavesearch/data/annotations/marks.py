"""What any annotation format says about a photo, and laying that over the upright photo."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from pavesearch.errors import InputError

Size = tuple[int, int]  # width, height

_SAME_SHAPE = 0.02  # the proportions of a resized copy differ by rounding


@dataclass
class Annotation:
    """Marks by the file's own class names. Points are rows of (x, y); a box is two opposite corners."""

    size: Size | None = None  # of the picture that was annotated, if the file says
    relative: bool = False  # points run from 0 to 1, not over pixels
    boxes: list[tuple[str, np.ndarray]] = field(default_factory=list)
    polygons: list[tuple[str, np.ndarray]] = field(default_factory=list)
    rasters: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self.boxes + self.polygons} | set(self.rasters)


@dataclass
class Marks:
    """One class on the upright photo."""

    pixels: np.ndarray  # 1 where it is marked
    boxes: list[list[int]] = field(default_factory=list)  # left, top, right, bottom
    outlined: bool = False  # some of it comes from a polygon or a mask


@dataclass
class Overlay:
    marks: dict[str, Marks] = field(default_factory=dict)
    outside: int = 0  # boxes and polygons that miss the photo
    rescaled: bool = False
    guessed_frame: bool = False  # EXIF turns the photo, and nothing shows whether the marks turn too


def points(numbers: Any) -> np.ndarray:
    pairs = np.array([float(number) for number in numbers]).reshape(-1, 2)
    if not np.isfinite(pairs).all():
        raise ValueError("a coordinate is not finite")
    return pairs


def stated_size(width: Any, height: Any) -> Size | None:
    """Tools write 0 or nothing where they did not know."""
    size = int(float(width or 0)), int(float(height or 0))
    return size if min(size) > 0 else None


def lay_over(
    annotation: Annotation, classes: dict[str, str], size: Size, orientation: int, unrotated: bool
) -> Overlay:
    """The marks whose names `classes` translates, on a photo whose upright size is `size`."""
    sideways = orientation in (5, 6, 7, 8)
    stored = size[::-1] if sideways else size
    overlay = Overlay(guessed_frame=orientation != 1 and not unrotated)
    if annotation.size:
        fits_upright, fits_stored = (_same_shape(annotation.size, frame) for frame in (size, stored))
        if not (fits_upright or fits_stored):
            raise InputError(
                "It is {} x {} pixels, but was annotated at {} x {}.".format(*size, *annotation.size)
            )
        if fits_upright != fits_stored:
            unrotated, overlay.guessed_frame = fits_stored, False
    frame = stored if unrotated else size
    overlay.rescaled = annotation.size not in (None, frame)
    swap = unrotated and sideways
    flip_x, flip_y = (unrotated and orientation in turns for turns in ((2, 3, 6, 7), (3, 4, 7, 8)))

    def marks_of(name: str) -> Marks:
        if classes[name] not in overlay.marks:
            overlay.marks[classes[name]] = Marks(np.zeros(size[::-1], np.uint8))
        return overlay.marks[classes[name]]

    shapes = [(*box, True) for box in annotation.boxes] + [(*each, False) for each in annotation.polygons]
    for name, corners, is_box in (shape for shape in shapes if shape[0] in classes):
        shares = corners if annotation.relative else corners / (annotation.size or frame)
        shares = shares[:, ::-1] if swap else shares
        # Far beyond the photo, 32 bits would overflow.
        corners = np.rint(np.where([flip_x, flip_y], 1 - shares, shares).clip(-100, 100) * size).astype(int)
        low = corners.min(axis=0)
        left, top, right, bottom = np.clip([low, np.maximum(corners.max(axis=0), low + 1)], 0, size).flat
        if left == right or top == bottom:
            overlay.outside += 1
        elif is_box:
            marks_of(name).pixels[top:bottom, left:right] = 1
            marks_of(name).boxes.append([int(edge) for edge in (left, top, right, bottom)])
        else:
            cv2.fillPoly(marks_of(name).pixels, [corners.astype(np.int32)], 1)
            marks_of(name).outlined = True
    for name in annotation.rasters.keys() & classes:
        raster = annotation.rasters[name].T if swap else annotation.rasters[name]
        raster = raster[:: -1 if flip_y else 1, :: -1 if flip_x else 1].astype(np.uint8)
        marks_of(name).pixels |= cv2.resize(raster, size, interpolation=cv2.INTER_NEAREST_EXACT)
        marks_of(name).outlined = True
    return overlay


def _same_shape(one: Size, other: Size) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= _SAME_SHAPE
