"""The contact sheet: some photos with their marks and patches, and a sample of each class."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from pavesearch.data.annotations.marks import Overlay
from pavesearch.data.annotations.photo import Patch

PHOTOS = 4
_ACROSS, _ROWS, _CELL, _GAP, _HEADING, _CAPTION = 12, 2, 128, 4, 34, 16
_PHOTO_CELL = _ACROSS // PHOTOS * (_CELL + _GAP) - _GAP
_MARK, _DAMAGE, _CLEAN = (240, 228, 66), (213, 94, 0), (86, 180, 233)

Captioned = tuple[Image.Image, str]


def marked_photo(pixels: np.ndarray, overlay: Overlay, patches: Sequence[Patch], side: int) -> Image.Image:
    picture = np.array(ImageOps.contain(Image.fromarray(pixels), (_PHOTO_CELL, _PHOTO_CELL)))
    zoom = len(picture) / len(pixels)
    for marks in overlay.marks.values():
        small = cv2.resize(marks.pixels * 255, picture.shape[1::-1], interpolation=cv2.INTER_AREA)
        cv2.drawContours(
            picture, cv2.findContours(small, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, _MARK
        )
    for patch in patches:
        box = [round(zoom * value) for value in (patch.x, patch.y, side, side)]
        cv2.rectangle(picture, box, _DAMAGE if patch.key in overlay.marks else _CLEAN, 2)
    return Image.fromarray(picture)


def write_sheet(path: Path, photos: Sequence[Captioned], classes: Mapping[str, Sequence[Path]]) -> None:
    bands = [_band("Marks in yellow, damage patches in red, clean ones in blue", photos, _PHOTO_CELL)]
    for name, files in classes.items():
        drawn = sorted(np.random.default_rng(0).permutation(len(files))[: _ACROSS * _ROWS])
        pictures = [(Image.open(files[i]).resize((_CELL, _CELL)), files[i].stem) for i in drawn]
        bands.append(_band(f"{name}: {len(drawn)} of {len(files):,}", pictures, _CELL))
    Image.fromarray(np.vstack(bands)).save(path, quality=90)


def _band(heading: str, pictures: Sequence[Captioned], cell: int) -> np.ndarray:
    width, tallest = _ACROSS * (_CELL + _GAP), max(picture.height for picture, _ in pictures)
    across, step = width // (cell + _GAP), tallest + _CAPTION
    band = Image.new("RGB", (width + _GAP, _HEADING + -(-len(pictures) // across) * step), "white")
    draw, small = ImageDraw.Draw(band), ImageFont.load_default(10)
    draw.text((_GAP, 8), heading, "black", ImageFont.load_default(20))
    for number, (picture, caption) in enumerate(pictures):
        x, y = _GAP + number % across * (cell + _GAP), _HEADING + number // across * step
        band.paste(picture, (x, y))
        while small.getlength(caption) > cell:  # the end of a name tells the most
            caption = caption[1:]
        draw.text((x, y + picture.height + 1), caption, "black", small)
    return np.asarray(band)
