"""The 28 features of Hoang et al. (2022) for telling cracks, sealed cracks and sound pavement apart."""

import cv2
import numpy as np

from pavesearch.features.base import FeatureSet, Stages
from pavesearch.features.lbp import arcs_histogram
from pavesearch.features.settings import Setting
from pavesearch.features.steerable import PROFILES, SIGMA, responses

PAPER_SIDE = 64


class Sealed(FeatureSet):
    """Projections of the steerable filter's response, then colour and texture of the main dark object."""

    name = "sealed"
    threaded = True
    options = {
        "sigma": SIGMA,
        "window": Setting(8, 1, 15, search=(4, 8, 12)),
        "min_area": Setting(20, 0, 10**9),
    }

    def columns(self) -> list[str]:
        moments = ("mean", "std", "skew")
        names = [f"{line}_{statistic}" for line in PROFILES for statistic in ("max", *moments)]
        return names + [
            f"{source}_{moment}" for source in ("red", "green", "blue", "lbp") for moment in moments
        ]

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        from pavesearch.features.kernels import statistics

        settings = self.settings
        grey, levels = statistics.split_grey(image)
        salient = statistics.strongest_response(*responses(grey, settings["sigma"]))
        stages["Grey"], stages["Steerable filter response"] = levels, salient
        height, width = grey.shape
        lengths = height, width, min(height, width), min(height, width)
        row: list[float] = []
        for direction, sums, length in zip(
            PROFILES.values(), statistics.project(salient), lengths, strict=True
        ):
            # The paper's sums at 64×64, and on the same scale at any other size.
            profile = stages[f"{direction} projection"] = (sums - sums.min()) * (PAPER_SIDE / length)
            _, mean, std, skew, high = statistics.summarise(profile)
            row += high, mean, std, skew
        box = isolate(levels, settings["window"], settings["min_area"], stages)
        stages["Object"] = np.ascontiguousarray(image[box])
        colour = statistics.colour_moments(stages["Object"]).ravel()
        return np.concatenate([row, colour, _code_moments(arcs_histogram(levels[box], stages))])


def isolate(levels: np.ndarray, window: int, min_area: int, stages: Stages) -> tuple[slice, slice]:
    """The box of the largest dark object, or of the whole image if there is none to speak of."""
    from pavesearch.features.kernels.neighbourhood import window_median

    before, after = window // 2, (window - 1) // 2
    padded = cv2.copyMakeBorder(levels, before, after, before, after, cv2.BORDER_REFLECT)
    smooth = stages["Median filtered"] = window_median(padded, window)[: len(levels), : levels.shape[1]]
    stages["Otsu mask"] = cv2.threshold(smooth, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    objects = cv2.connectedComponentsWithStats(stages["Otsu mask"])[2][1:].tolist()
    left, top, width, height, area = max(objects, key=lambda box: box[::-1], default=[0] * 5)
    if area < min_area or min(width, height) < 3:
        return slice(None), slice(None)
    return slice(top, top + height), slice(left, left + width)


def _code_moments(shares: np.ndarray) -> tuple[float, float, float]:
    """Mean, standard deviation and skewness of the code itself, under the histogram (the paper's Eq. 7)."""
    codes = np.arange(float(len(shares)))
    mean = shares @ codes
    deviations = codes - mean
    weighted = shares * deviations * deviations
    variance = weighted.sum()
    return mean, variance**0.5, weighted @ deviations / variance**1.5 if variance else 0.0
