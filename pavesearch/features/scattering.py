"""Twelve Hu moments of distress masks, traced on a scattering image (SciELO S0123-30332023000200006)."""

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
CANNY_GAIN = 512  # OpenCV takes gradients as 16-bit integers; ours stay below 64
HU_FLOOR = 1e-12


class Scattering(FeatureSet):
    """Every branch runs on every image: choosing one by the class would give the label away.

    The paper states the three areas. The other constants are our choice; docs/features.md says how.
    """

    name = "scattering"
    version = "2"
    options = {
        "size": Setting(256, 16, 4096, search=(256, 384)),
        "window": Setting(32, 2, 4096),
        "white": Setting(0.95, 0.1, 10, search=(0.85, 0.95)),
        "gamma": Setting(1.0, 0.1, 10),
        "scales": Setting(1, 1, 5),
        "angles": Setting(8, 2, 16),
        "prewitt": Setting(15.0, 0, 1000, search=(10.0, 15.0, 20.0)),
        "canny": Setting(1.5, 0, 60, search=(1.0, 1.5, 2.0)),
        "radius": Setting(3, 0, 64),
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
        even = correct_background(grey, settings["window"], settings["white"], settings["gamma"])
        stages["Background corrected"] = even
        picture = stages["Scattering"] = scatter(even, settings["scales"], settings["angles"]).max(
            axis=(0, 1)
        )
        stages["Prewitt edges"] = prewitt_edges(picture, settings["prewitt"])
        stages["Canny edges"] = canny_edges(picture, settings["canny"])
        prewitt, canny = (
            _close(stages[f"{name} edges"], settings["radius"]) for name in ("Prewitt", "Canny")
        )
        moments = []
        # Filling the alligator mask would erase its mesh.
        for branch, mask in zip(BRANCHES, (_fill(canny), _fill(prewitt), prewitt), strict=True):
            area = settings[f"{branch}_area"] / 4 ** settings["scales"]  # given in pixels before subsampling
            kept = stages[f"{branch.capitalize()} mask"] = _drop_small(mask, area)
            moments.append(cv2.HuMoments(cv2.moments(kept, binaryImage=True)).ravel()[:4])
        return np.log10(np.concatenate(moments) + HU_FLOOR)


def correct_background(grey: np.ndarray, window: int, white: float, gamma: float) -> np.ndarray:
    """255·min(grey/(white·B), 1)^γ, where B runs smoothly through the means of windows of about this size.

    Whatever is as bright as its surroundings turns white, so light aggregate leaves no edges.
    """
    height, width = grey.shape
    grid = max(1, round(width / window)), max(1, round(height / window))
    background = cv2.resize(cv2.resize(grey, grid, interpolation=cv2.INTER_AREA), (width, height))
    return 255 * np.minimum(grey / (white * np.maximum(background, 1)), 1) ** gamma


def prewitt_edges(picture: np.ndarray, threshold: float) -> np.ndarray:
    slope, box = np.array([-1, 0, 1], np.float32), np.ones(3, np.float32)
    squared = separable(picture, slope, box) ** 2 + separable(picture, box, slope) ** 2
    return (squared > threshold**2) * np.uint8(255)


def canny_edges(picture: np.ndarray, threshold: float) -> np.ndarray:
    dx, dy = (np.rint(gradient * CANNY_GAIN).astype(np.int16) for gradient in responses(picture, CANNY_SIGMA))
    return cv2.Canny(dx, dy, CANNY_LOW * threshold * CANNY_GAIN, threshold * CANNY_GAIN, L2gradient=True)


def _close(mask: np.ndarray, radius: int) -> np.ndarray:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, (x * x + y * y <= radius * radius).astype(np.uint8))


def _fill(mask: np.ndarray) -> np.ndarray:
    """A hole is background that a flood from outside does not reach."""
    flooded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(flooded, None, (0, 0), (255,))
    return mask | cv2.bitwise_not(flooded[1:-1, 1:-1])


def _drop_small(mask: np.ndarray, area: float) -> np.ndarray:
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask)
    return ((boxes[:, cv2.CC_STAT_AREA] >= area) * np.uint8(255)).take(labels.astype(np.intp)) & mask
