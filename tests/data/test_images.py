import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from pavesearch.data.images import decode_image, decode_with_size
from pavesearch.errors import InputError

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 56, 3), dtype=np.uint8)
RGB = Image.fromarray(PIXELS)
GREY = np.asarray(RGB.convert("L"))


def encode(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()


def pillow(encoded):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(encoded))).convert("RGB"))


@pytest.mark.parametrize("form", ["PNG", "BMP", "TIFF", "WEBP"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_lossless_formats_give_their_pixels(form, mode):
    assert np.array_equal(decode_image(encode(RGB.convert(mode), form, lossless=True)), PIXELS)


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"subsampling": 1}, {"progressive": True}, {"keep_rgb": True}]
)
def test_jpeg_equals_pillow(options):
    encoded = encode(RGB, "JPEG", **options)
    assert np.array_equal(decode_image(encoded), pillow(encoded))


@pytest.mark.parametrize(
    ("mode", "form"),
    [("L", "JPEG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("LA", "PNG"), ("1", "BMP")],
)
def test_every_mode_becomes_rgb_or_grey(mode, form):
    encoded = encode(RGB.convert(mode), form)
    assert np.array_equal(decode_image(encoded), pillow(encoded))
    assert decode_image(encoded, grey=True).shape == (40, 56)


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(form):
    encoded = encode(Image.fromarray(GREY.astype(np.uint16) * 257), form)
    assert np.array_equal(decode_image(encoded, grey=True), GREY)


def test_a_jpeg_and_its_lossless_copy_have_the_same_grey():
    encoded = encode(RGB, "JPEG")
    copy = encode(Image.open(io.BytesIO(encoded)), "PNG")
    assert np.array_equal(decode_image(encoded, grey=True), decode_image(copy, grey=True))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_is_applied(orientation, form):
    exif = Image.Exif()
    exif[0x0112] = orientation
    encoded = encode(RGB, form, exif=exif)
    pixels, size = decode_with_size(encoded)
    assert np.array_equal(pixels, pillow(encoded))
    assert size == ((40, 56) if orientation > 4 else (56, 40))


@pytest.mark.parametrize(
    ("hint", "width"), [(None, 803), (900, 803), (402, 803), (401, 402), (150, 201), (8, 101)]
)
@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_size_hint_shrinks_a_jpeg_but_never_below_it(hint, width, mode):
    pixels, size = decode_with_size(encode(RGB.resize((803, 301)).convert(mode), "JPEG"), longest_side=hint)
    assert (pixels.shape[1], size) == (width, (803, 301))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
@pytest.mark.filterwarnings("ignore:Truncated File Read")
@pytest.mark.parametrize("kept", [0, 0.01, 0.05, 0.5, 0.9])
def test_a_truncated_image_is_refused(form, kept):
    encoded = encode(RGB, form)
    with pytest.raises(InputError):
        decode_image(encoded[: int(len(encoded) * kept)], longest_side=4)


def test_a_jpeg_with_a_piece_missing_is_refused_though_it_ends_well():
    encoded = encode(RGB, "JPEG")
    with pytest.raises(InputError, match="damaged"):
        decode_image(encoded[: len(encoded) * 2 // 3] + encoded[-2:])


def test_padding_that_cameras_write_is_accepted():
    encoded = encode(RGB, "JPEG")
    for padded in (encoded + b"trailer", encoded[:-2] + b"\1" * 20 + encoded[-2:]):
        assert np.array_equal(decode_image(padded), decode_image(encoded))


def test_too_many_pixels_are_refused_from_the_header():
    encoded = bytearray(encode(RGB, "JPEG"))
    frame = encoded.index(b"\xff\xc0")
    encoded[frame + 5 : frame + 9] = (60_000).to_bytes(2) * 2
    with pytest.raises(InputError, match="limit of 150,000,000"):
        decode_image(bytes(encoded))


def test_floating_point_pixels_are_refused():
    with pytest.raises(InputError, match="no fixed range"):
        decode_image(encode(RGB.convert("F"), "TIFF"))
