"""Twelve Hu moments of distress masks, which are traced on a scattering image."""

import math

import cv2
import numpy as np

from pavesearch.features.base import FeatureSet, Stages
from pavesearch.features.settings import Setting
from pavesearch.features.steerable import responses, separable
from pavesearch.features.wavelets import resized_grey, scatter

BRANCHES = ("longitudinal", "pothole", "alligator")
CANNY_SIGMA = math.sqrt(2)
CANNY_LOW = 0.4  # of the high threshold
FLAT = 1e-3  # grey levels; a response this small is rounding noise
HU_FLOOR = 1e-12


class Scattering(FeatureSet):
    """Every branch runs on every image: choosing one by the class would give the label away.

    The paper states the three areas. The other constants are our choice.
    """

    name = "scattering"
    options = {
        "size": Setting(512, 16, 4096, search=(256, 384, 512)),
        "window": Setting(64, 2, 4096),
        "gamma": Setting(1.0, 0.1, 10),
        "scales": Setting(1, 1, 5, search=(1, 2, 3)),
        "angles": Setting(8, 2, 16),
        "prewitt": Setting(2.0, 0, 100, search=(1.0, 1.5, 2.0)),
        "canny": Setting(2.0, 0, 100, search=(1.0, 2.0, 3.0)),
        "radius": Setting(2, 0, 64),
        "longitudinal_area": Setting(250, 0, 10**9),
        "pothole_area": Setting(800, 0, 10**9),
        "alligator_area": Setting(200, 0, 10**9),
    }

    def longest_side(self) -> int:
        return self.settings["size"]

    def columns(self) -> list[str]:
        return [f"{branch}_hu{order}" for branch in BRANCHES for order in range(1, 5)]

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        settings = self.settings
        grey = stages["Grey"] = resized_grey(image, settings["size"])
        even = stages["Background corrected"] = correct_background(
            grey, settings["window"], settings["gamma"]
        )
        strongest = scatter(even, settings["scales"], settings["angles"]).max(axis=(0, 1))
        span = np.ptp(strongest)
        picture = stages["Scattering"] = (strongest - strongest.min()) * (1 / span if span > FLAT else 0)
        stages["Prewitt edges"] = prewitt_edges(picture, settings["prewitt"])
        stages["Canny edges"] = canny_edges(picture, settings["canny"])
        coarse, fine = (_close(stages[f"{name} edges"], settings["radius"]) for name in ("Prewitt", "Canny"))
        moments = []
        # Filling the alligator mask would erase its mesh.
        for branch, mask in zip(BRANCHES, (_fill(fine), _fill(coarse), coarse), strict=True):
            kept = stages[f"{branch.capitalize()} mask"] = _drop_small(mask, settings[f"{branch}_area"])
            moments.append(cv2.HuMoments(cv2.moments(kept, binaryImage=True)).ravel()[:4])
        return np.log10(np.concatenate(moments) + HU_FLOOR)


def correct_background(grey: np.ndarray, window: int, gamma: float) -> np.ndarray:
    """mean·(grey/B)^γ, where B runs smoothly through the means of windows of about this size."""
    height, width = grey.shape
    grid = max(1, round(width / window)), max(1, round(height / window))
    background = cv2.resize(cv2.resize(grey, grid, interpolation=cv2.INTER_AREA), (width, height))
    return np.minimum(grey.mean() * cv2.pow(grey / np.maximum(background, 1), gamma), 255)


def prewitt_edges(picture: np.ndarray, threshold: float) -> np.ndarray:
    """255 where the gradient exceeds `threshold` times its root mean square."""
    slope, box = np.array([-1, 0, 1], np.float32), np.ones(3, np.float32)
    squared = separable(picture, slope, box) ** 2 + separable(picture, box, slope) ** 2
    return (squared > threshold**2 * squared.mean()) * np.uint8(255)


def canny_edges(picture: np.ndarray, threshold: float) -> np.ndarray:
    """255 on ridges of the gradient that somewhere exceed `threshold` times its root mean square."""
    dx, dy = responses(picture, CANNY_SIGMA)
    squared = dx * dx + dy * dy
    if not (top := math.sqrt(squared.max())):
        return np.zeros(picture.shape, np.uint8)
    gain = 2**14 / top  # OpenCV takes gradients as 16-bit integers
    high = threshold * math.sqrt(squared.mean()) * gain
    dx, dy = (np.rint(gradient * gain).astype(np.int16) for gradient in (dx, dy))
    return cv2.Canny(dx, dy, CANNY_LOW * high, high, L2gradient=True)


def _close(mask: np.ndarray, radius: int) -> np.ndarray:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, (x * x + y * y <= radius * radius).astype(np.uint8))


def _fill(mask: np.ndarray) -> np.ndarray:
    """A hole is background that a flood from outside does not reach."""
    flooded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(flooded, None, (0, 0), (255,))
    return mask | ~flooded[1:-1, 1:-1]


def _drop_small(mask: np.ndarray, area: int) -> np.ndarray:
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask)
    return ((boxes[:, cv2.CC_STAT_AREA] >= area) * np.uint8(255)).take(labels) & mask
