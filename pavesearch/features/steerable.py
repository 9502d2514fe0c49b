"""First derivatives of a Gaussian: the basis of the steerable filter (Freeman and Adelson 1991)."""

import functools
import math

import cv2
import numpy as np

from pavesearch.features.settings import Setting

SIGMA = Setting(2.0, 0.5, 16, search=(1.0, 1.5, 2.0, 2.5, 3.0))
PROFILES = {"vpi": "Vertical", "hpi": "Horizontal", "dpi1": "First diagonal", "dpi2": "Second diagonal"}


@functools.cache
def gaussian(sigma: float, reach: float = 3.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A Gaussian cut at `reach` σ and its first and second derivatives, as correlation kernels."""
    radius = math.ceil(reach * sigma)
    x = np.arange(-radius, radius + 1)
    bell = np.exp(-(x**2) / (2 * sigma**2)) / (math.sqrt(2 * math.pi) * sigma)
    curve = (x**2 / sigma**2 - 1) / sigma**2 * bell
    curve -= bell * curve.sum() / bell.sum()  # once cut, it would respond to a flat image
    return bell.astype(np.float32), (x / sigma**2 * bell).astype(np.float32), curve.astype(np.float32)


def separable(picture: np.ndarray, along_x: np.ndarray, along_y: np.ndarray) -> np.ndarray:
    return cv2.sepFilter2D(picture, cv2.CV_32F, along_x, along_y, borderType=cv2.BORDER_REFLECT)


def responses(grey: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """R₀, which responds to vertical cracks, and R₉₀. At any angle β, R = cos β·R₀ + sin β·R₉₀."""
    from pavesearch.features.kernels.convolution import gradient

    return gradient(grey, *_halves(sigma))


@functools.cache
def _halves(sigma: float) -> list[np.ndarray]:
    radius = len(gaussian(sigma)[0]) // 2
    return [np.pad(taps[radius:], (0, -radius % 3)) for taps in gaussian(sigma)[:2]]
