"""The augmentation and filters that any feature set can put in front of its description."""

import hashlib
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from pavesearch.errors import InputError
from pavesearch.hashing import derive_seed

CLAHE_TILES = (8, 8)


def as_rgb(image: np.ndarray) -> np.ndarray:
    """A grey or RGB uint8 array as contiguous RGB."""
    image = np.asarray(image)
    if image.dtype != np.uint8 or not image.size or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
        raise InputError(f"An image must be a grey or RGB uint8 array, not {image.dtype} {image.shape}.")
    return np.dstack([image] * 3) if image.ndim == 2 else np.ascontiguousarray(image)


def preprocess(image: np.ndarray, settings: Mapping[str, Any], stages: dict[str, np.ndarray]) -> np.ndarray:
    """Apply the common settings in their fixed order, recording each result in `stages`."""
    if settings["augment"]:
        image = stages["Augmented"] = augment(image, settings["augment"], settings["upright"])
    if settings["median"]:
        image = stages["Median filter"] = cv2.medianBlur(image, settings["median"])
    if settings["clahe"]:
        image = stages["CLAHE"] = equalise(image, settings["clahe"])
    if settings["sharpen"]:
        image = stages["Sharpened"] = unsharp(image, 1.0)
    return image


def equalise(image: np.ndarray, clip_limit: float) -> np.ndarray:
    """CLAHE on the grey level. Each channel moves by the same amount, so colour differences are kept."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    change = cv2.createCLAHE(clip_limit, CLAHE_TILES).apply(grey).astype(np.int16) - grey
    return _to_bytes(image + change[..., None])


def unsharp(image: np.ndarray, amount: float) -> np.ndarray:
    """I + amount·(I − G∗I) with σ = 1 (Alshawabkeh et al. 2023). An amount of −1 is the blur itself."""
    pixels = image.astype(np.float32)
    blurred = cv2.GaussianBlur(pixels, (9, 9), 1.0, borderType=cv2.BORDER_REFLECT)
    return _to_bytes(np.rint(pixels + amount * (pixels - blurred)))


def augment(image: np.ndarray, copy: int, upright: bool) -> np.ndarray:
    """The `copy`-th variant of an image, which depends on its pixels and on nothing else."""
    rng = np.random.default_rng(derive_seed(hashlib.sha256(image.tobytes()).hexdigest(), copy))
    pixels = _move(image, rng, upright).astype(np.float32)
    brightness, contrast, *gains = rng.uniform(0.8, 1.2, 5).astype(np.float32)
    mean = pixels.mean()
    pixels = (mean + contrast * (pixels - mean)) * (brightness * np.array(gains))
    image = unsharp(pixels, rng.uniform(-1, 1))
    if rng.random() < 0.5:  # only half the time, as it can hide the crack and leave the label
        height, width = image.shape[:2]
        area, aspect = rng.uniform(0.02, 0.1), 2 ** rng.uniform(-1, 1)
        rows, columns = int(height * np.sqrt(area * aspect)), int(width * np.sqrt(area / aspect))
        top, left = rng.integers(height - rows + 1), rng.integers(width - columns + 1)
        image[top : top + rows, left : left + columns] = np.rint(cv2.mean(image)[:3])
    return image


def _move(image: np.ndarray, rng: np.random.Generator, upright: bool) -> np.ndarray:
    """Rotation, flips, a crop and a stretch as one resampling. Upright keeps a crack's direction."""
    height, width = image.shape[:2]
    angle = np.radians(rng.uniform(-5, 5) if upright else rng.uniform(-180, 180))
    flips = rng.choice([-1, 1], 2)
    crop, stretch = rng.uniform(0.8, 1), rng.uniform(0.9, 1.1)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    to_source = rotation * (flips * crop * [stretch, 1])
    centre = np.array([width - 1, height - 1]) / 2
    shift = centre * (1 - crop) * rng.uniform(-1, 1, 2)
    return cv2.warpAffine(
        image,
        np.column_stack([to_source, centre + shift - to_source @ centre]),
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels.clip(0, 255).astype(np.uint8)
