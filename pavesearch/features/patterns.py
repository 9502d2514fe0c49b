"""The 28 crack-pattern features of Hoang and Nguyen (2023), in the order of their published table."""

import cv2
import numpy as np

from pavesearch.features.base import FeatureSet, Stages
from pavesearch.features.settings import Setting
from pavesearch.features.steerable import PROFILES, SIGMA, responses

# The paper divides a line's sum by its 64×64 pixels. The line's mean over 64 is that, at any size.
PAPER_SIDE = 64


class Patterns(FeatureSet):
    """Projections of edge maps, colour moments and co-occurrence texture."""

    name = "patterns"
    threaded = True
    options = {"sigma": SIGMA, "distance": Setting(1, 1, 64, search=(1, 2, 4)), "colour": Setting(True)}

    def columns(self) -> list[str]:
        statistics = ("min", "mean", "std", "skew", "max")
        names = [f"{line}_{statistic}" for line in ("vpi", "hpi") for statistic in statistics]
        names += [f"{line}_{statistic}" for line in ("dpi1", "dpi2") for statistic in statistics[1:]]
        if self.settings["colour"]:
            names += [
                f"{colour}_{moment}" for colour in ("blue", "green", "red") for moment in ("mean", "std")
            ]
        return names + [f"glcm_{name}" for name in ("contrast", "correlation", "energy", "homogeneity")]

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        from pavesearch.features.kernels import cooccurrence, statistics

        settings = self.settings
        grey, levels = statistics.split_grey(image)
        vertical, horizontal, edges = statistics.edge_maps(*responses(grey, settings["sigma"]))
        first = _rotate(edges, 45)
        square = edges.shape[0] == edges.shape[1]  # then the other rotation is a quarter turn of this one
        second = cv2.rotate(first, cv2.ROTATE_90_CLOCKWISE) if square else _rotate(edges, -45)
        maps = vertical, horizontal, first, second
        stages["Grey"] = levels
        row: list[float] = []
        for index, (direction, picture) in enumerate(zip(PROFILES.values(), maps, strict=True)):
            profile, summary = statistics.line_profile(picture, min(index, 1), PAPER_SIDE)
            stages[f"{direction} edges"], stages[f"{direction} projection"] = picture, profile
            row += summary[index // 2 :]  # the diagonals have no minimum
        if settings["colour"]:
            row += statistics.colour_moments(image)[::-1, :2].ravel().tolist()
        return np.array([*row, *cooccurrence.cooccurrence(levels, settings["distance"])])


def _rotate(picture: np.ndarray, degrees: float) -> np.ndarray:
    """Anticlockwise about the centre, bilinear, on the same canvas, with zeros outside."""
    height, width = picture.shape
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    return cv2.warpAffine(picture, matrix, (width, height))
