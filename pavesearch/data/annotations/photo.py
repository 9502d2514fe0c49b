"""Cutting one photo."""

import io
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import ParseError

import cv2
import numpy as np
from PIL import ExifTags, Image

from pavesearch.data.annotations.finding import Source
from pavesearch.data.annotations.marks import Annotation, Overlay, lay_over
from pavesearch.data.annotations.naming import Renaming, class_key
from pavesearch.data.annotations.windows import LEFT_OUT, place_windows
from pavesearch.data.images import decode_image, read_image_file
from pavesearch.errors import InputError
from pavesearch.hashing import derive_seed

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError, ParseError)


@dataclass(frozen=True)
class Patch:
    photo: str
    key: str  # of its class
    x: int
    y: int
    file: Path


@dataclass
class Outcome:
    photo: str
    problem: str = ""
    patches: list[Patch] = field(default_factory=list)
    names: set[str] = field(default_factory=set)  # as the annotation has them
    mask_shares: Counter[str] = field(default_factory=Counter)
    box_widths: list[int] = field(default_factory=list)  # their shorter sides
    outside: int = 0
    rescaled: bool = False
    guessed_frame: bool = False


@dataclass(frozen=True)
class Cutter:
    folder: Path
    renaming: Renaming
    size: int
    coverage: float
    negatives: int | None
    unrotated: bool

    def open(self, photo: str, source: Source | None) -> tuple[np.ndarray, Annotation, Overlay]:
        try:
            annotation = source.read() if source else Annotation()
        except InputError:
            raise
        except (*_MALFORMED, Image.DecompressionBombError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"Cannot read {source and source.file.name}: {cause}.") from error
        encoded = read_image_file(self.folder / photo)
        pixels = decode_image(encoded)
        # The base method reads what the header holds; PNG's own would decode the picture again.
        orientation = Image.Image.getexif(Image.open(io.BytesIO(encoded))).get(ExifTags.Base.Orientation)
        renamed = {name: self.renaming.renamed(name) for name in annotation.names}
        keys = {name: class_key(new) for name, new in renamed.items() if new is not None}
        size, turn = (pixels.shape[1], pixels.shape[0]), orientation if orientation in range(2, 9) else 1
        return pixels, annotation, lay_over(annotation, keys, size, turn or 1, self.unrotated)

    def cut(self, photo: str, source: Source | None, prefix: Path) -> Outcome:
        """Write the patches as files that begin with `prefix`."""
        try:
            pixels, annotation, overlay = self.open(photo, source)
        except InputError as error:
            return Outcome(photo, str(error))
        height, width, _ = pixels.shape
        if min(width, height) < self.size:
            return Outcome(photo, f"It is {width} x {height} pixels, smaller than --size {self.size}.")
        boxes = [box for key, marks in overlay.marks.items() if key != LEFT_OUT for box in marks.boxes]
        outcome = Outcome(
            photo,
            names=annotation.names,
            box_widths=[min(right - left, bottom - top) for left, top, right, bottom in boxes],
            outside=overlay.outside,
            rescaled=overlay.rescaled,
            guessed_frame=overlay.guessed_frame and bool(overlay.marks),
        )
        for name, raster in annotation.rasters.items():
            outcome.mask_shares[name] += np.count_nonzero(raster) / raster.size  # type: ignore[assignment]
        # Damage that was marked, but not where the photo is, may be anywhere in it.
        negatives = self.negatives if self.renaming.sound and not overlay.outside else 0
        seed = derive_seed(Path(photo).stem.encode(errors="replace").decode())
        windows = place_windows(overlay.marks, (width, height), self.size, self.coverage, negatives, seed)
        for key, corners in sorted(
            (windows.damage | {class_key(self.renaming.sound): windows.clean}).items()
        ):
            for x, y in sorted(corners):
                file = prefix.with_name(f"{prefix.name}-{len(outcome.patches)}")
                patch = cv2.cvtColor(pixels[y : y + self.size, x : x + self.size], cv2.COLOR_RGB2BGR)
                file.write_bytes(cv2.imencode(".png", patch)[1].tobytes())
                outcome.patches.append(Patch(photo, key, x, y, file))
        return outcome
