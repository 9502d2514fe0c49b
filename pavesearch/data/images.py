"""The one decoder: any supported file to upright 8-bit pixels."""

import hashlib
import io
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps

from pavesearch.data.limits import MAX_IMAGE_BYTES, MAX_PIXELS, check_limit
from pavesearch.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp")
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
# libjpeg's messages for lost pixels. Pillow and OpenCV paint those grey and carry on.
_LOST_PIXELS = re.compile("premature end|bad huffman|bad arithmetic|instead of RST", re.IGNORECASE)
_EXIF_REACH = 2**18
_SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations that swap width and height
_LARGE_BYTES = 2**25
_LARGE_PIXELS = 30_000_000
# Pillow holds several copies of what it decodes, so threads take turns at large images.
_LARGE_IMAGE = threading.Lock()

# MAX_PIXELS is checked here instead, and a damaged file is refused in one line.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


def read_image_file(path: Path) -> bytes:
    """A file's content. One beyond the limits is refused before it is read."""
    try:
        check_limit(size := path.stat().st_size, MAX_IMAGE_BYTES, "bytes", "Cut the image up")
        if size > _LARGE_BYTES:
            with path.open("rb") as file, _explained():
                _check_pixels(*Image.open(file, formats=_FORMATS).size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{error.strerror}.") from error


def content_digest(encoded: bytes) -> str:
    """32 hex digits that identify a file's content."""
    return hashlib.sha256(encoded).hexdigest()[:32]


def decode_image(encoded: bytes, *, longest_side: int | None = None, grey: bool = False) -> np.ndarray:
    """Pixels as uint8: (h, w, 3) RGB, or (h, w) when `grey`.

    `longest_side` lets a JPEG be decoded at 1/2, 1/4 or 1/8 scale, never below that size.
    """
    return decode_with_size(encoded, longest_side=longest_side, grey=grey)[0]


def decode_with_size(
    encoded: bytes, *, longest_side: int | None = None, grey: bool = False
) -> tuple[np.ndarray, tuple[int, int]]:
    """As `decode_image`, with the upright width and height at full scale."""
    with _explained():
        decoded = _decode_jpeg(encoded, longest_side, grey)
        pixels, size = decoded or _decode_with_pillow(encoded, longest_side, grey)
    if grey and pixels.ndim == 3:
        import cv2

        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return pixels, size


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"More pixels than the limit of {MAX_PIXELS:,}. Cut the image up.") from error
    except Image.UnidentifiedImageError as error:
        raise InputError("Not a readable JPEG, PNG, BMP, TIFF or WebP image.") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"The image is truncated or damaged ({error}).") from error


def _check_pixels(width: int, height: int) -> None:
    check_limit(width * height, MAX_PIXELS, "pixels", "Cut the image up")


def _shrink(width: int, height: int, longest_side: int | None) -> int:
    return next((n for n in (8, 4, 2) if longest_side and max(width, height) >= n * longest_side), 1)


def _orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _decode_jpeg(
    encoded: bytes, longest_side: int | None, grey: bool
) -> tuple[np.ndarray, tuple[int, int]] | None:
    """None where Pillow is needed: other formats, CMYK, and harmless oddities that cameras write."""
    if not encoded.startswith(b"\xff\xd8"):
        return None
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(encoded)
    except (ValueError, KeyError):
        return None
    _check_pixels(width, height)
    shrink = _shrink(width, height, longest_side)
    has_ink = colours in ("CMYK", "YCCK")
    # At full scale grey comes from RGB, so that a JPEG and its lossless copy give the same pixels.
    luma = grey and not has_ink and (shrink > 1 or colours == "Gray")
    try:
        pixels = simplejpeg.decode_jpeg(
            encoded,
            "CMYK" if has_ink else "GRAY" if luma else "RGB",
            min_height=math.ceil(height / shrink),
            min_width=math.ceil(width / shrink),
        )
    except ValueError as error:
        if _LOST_PIXELS.search(str(error)):
            raise
        return None
    if has_ink:
        return None
    if luma:
        pixels = pixels[:, :, 0]
    # The header ends where the scan starts; an EXIF thumbnail's scan comes after the word "Exif".
    if encoded.find(b"Exif\0", 0, encoded.find(b"\xff\xda\x00", 0, _EXIF_REACH)) < 0:
        return pixels, (width, height)
    orientation = _orientation(Image.open(io.BytesIO(encoded), formats=["JPEG"]))
    if orientation in _SIDEWAYS:
        pixels, width, height = pixels.swapaxes(0, 1), height, width
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels), (width, height)


def _decode_with_pillow(
    encoded: bytes, longest_side: int | None, grey: bool
) -> tuple[np.ndarray, tuple[int, int]]:
    image: Image.Image = Image.open(io.BytesIO(encoded), formats=_FORMATS)
    _check_pixels(*image.size)
    size = None
    if image.format in ("JPEG", "MPO"):
        width, height = image.size
        size = (height, width) if _orientation(image) in _SIDEWAYS else (width, height)
        shrink = _shrink(width, height, longest_side)
        image.draft(None, (max(width // shrink, 1), max(height // shrink, 1)))
    with _LARGE_IMAGE if image.width * image.height > _LARGE_PIXELS else nullcontext():
        pixels = _upright_pixels(image, grey)
    return pixels, size or (pixels.shape[1], pixels.shape[0])


def _upright_pixels(image: Image.Image, grey: bool) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips everything above 255 to white.
        deep = np.asarray(image)
        if image.mode == "F" or deep.min() < 0 or deep.max() > 0xFFFF:
            raise InputError("The pixels have no fixed range. Save the image with 8 or 16 bits a channel.")
        image = Image.fromarray((deep >> 8).astype(np.uint8))
    image.info.pop("transparency", None)
    mode = "L" if grey and image.mode in ("1", "L", "LA") else "RGB"
    return np.array(image if image.mode == mode else image.convert(mode))
