"""Masks: grey, palette or colour pictures with one value for each class."""

from collections.abc import Container, Mapping
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from pavesearch.data.annotations.marks import Annotation
from pavesearch.data.limits import MAX_PIXELS, check_limit

# Our choices.
_MOST_VALUES = 32
_SMOOTHED_VALUES = 5  # with this many, a mask that reaches white may be black and white with soft edges
_EDGE_REACH = 16  # JPEG's ripples stay within a block
_NOISE = 16


def colour_name(red: int, green: int, blue: int) -> str:
    """A grey goes by its value, however it is stored."""
    return str(red) if red == green == blue else f"#{red:02x}{green:02x}{blue:02x}"


def read_mask(path: Path, names: Mapping[str, str], mapped: Container[str]) -> Annotation:
    """`names` translates values and colours; `mapped` holds those that the user speaks of."""
    with Image.open(path, formats=("PNG", "BMP", "TIFF", "JPEG", "WEBP")) as file:
        check_limit(file.width * file.height, MAX_PIXELS, "mask pixels", "Cut the image up")
        image, lossy = ImageOps.exif_transpose(file), file.format == "JPEG"
    values, in_colour = _values(image)
    found = _distinct(values)
    if not (in_colour or image.mode == "P") and (lossy or len(found) >= _SMOOTHED_VALUES):
        spoken_of = any(str(value) in mapped or str(value) in names for value in found if 0 < value < 255)
        if not spoken_of and (white := _black_and_white(values, lossy)) is not None:
            values, found, lossy = white, _distinct(white), False
    if lossy or len(found) > _MOST_VALUES:
        raise ValueError("its values are blurred; save it as PNG, with one value for each class")

    keys = [colour_name(*value.to_bytes(3)) if in_colour else str(value) for value in found]
    if image.mode == "P":
        # Programs reorder palettes, so the colour counts, unless only the index has been given a name.
        palette = np.reshape([*(image.getpalette() or ()), *[0] * 768][:768], (256, 3))
        colours = [colour_name(*palette[value]) for value in found]
        by_index, by_colour = (
            any(key != "0" and (key in names or key in mapped) for key in each) for each in (keys, colours)
        )
        if len(set(colours)) == len(found) and (by_colour or not by_index):
            keys = colours
    annotation = Annotation(image.size)
    for value, key in zip(found, keys, strict=True):
        name = key if key in mapped else names.get(key, key)
        annotation.rasters[name] = annotation.rasters.get(name, False) | (values == value)
    return annotation


def _values(image: Image.Image) -> tuple[np.ndarray, bool]:
    """A number for each pixel, and whether it is a packed colour. What is transparent is 0."""
    if image.mode == "P" or (image.mode.startswith(("L", "I", "F")) and image.mode not in ("LA", "LAB")):
        return np.asarray(image), False
    red, green, blue, alpha = cv2.split(np.asarray(image.convert("RGBA")))
    if np.array_equal(red, green) and np.array_equal(red, blue):
        drawn_in_black = not red.any() and not alpha.all()
        return (alpha if drawn_in_black else red * (alpha > 0)), False
    return (red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue.astype(np.int32)) * (
        alpha > 0
    ), True


def _distinct(values: np.ndarray) -> list[int]:
    line = values.ravel()
    found = np.unique(np.append(line[1:][line[1:] != line[:-1]], line[0]))  # the start of each run
    if (found != found.round()).any():
        raise ValueError("its values are not whole numbers")
    return [int(value) for value in found]


def _black_and_white(values: np.ndarray, lossy: bool) -> np.ndarray | None:
    """0 and 255, if all else lies along their border, where compression or resizing puts it."""
    if not lossy and not ((values > 63) & (values < 192)).any():  # small class numbers, and 255 for "unknown"
        return None
    white = (values > 127).astype(np.uint8) * 255
    border = cv2.morphologyEx(white, cv2.MORPH_GRADIENT, np.ones((2 * _EDGE_REACH + 1,) * 2, np.uint8))
    strays = np.abs(values.astype(np.int32) - white)[border == 0].max(initial=0)
    return white if strays <= (_NOISE if lossy and white.any() else 0) and values.max() <= 255 else None
