"""Attractive-and-repulsive centre-symmetric local binary patterns (El merabet et al. 2019)."""

import cv2
import numpy as np

from pavesearch.features.base import FeatureSet, Stages

CODES = 128


class Lbp(FeatureSet):
    """The whole histogram of the whole image, of which `sealed` keeps three moments."""

    name = "lbp"
    threaded = True

    def columns(self) -> list[str]:
        return [f"{kind}_{code}" for kind in ("attractive", "repulsive") for code in range(CODES)]

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        from pavesearch.features.kernels.statistics import split_grey

        stages["Grey"] = split_grey(image)[1]
        return arcs_histogram(stages["Grey"], stages)


def arcs_histogram(levels: np.ndarray, stages: Stages) -> np.ndarray:
    """256 shares that sum to 1, attractive codes first. All are 0 for a region with no interior."""
    from pavesearch.features.kernels.neighbourhood import attractive_codes

    histogram = np.zeros((2, CODES))
    if min(levels.shape) >= 3:
        # What repels in an image attracts in its negative.
        for index, (kind, picture) in enumerate([("Attractive", np.array(levels)), ("Repulsive", ~levels)]):
            mean = int(cv2.sumElems(picture)[0]) // picture.size
            codes = stages[f"{kind} codes"] = attractive_codes(picture, mean)
            histogram[index] = cv2.calcHist([codes], [0], None, [CODES], [0, CODES]).ravel() / (
                2 * codes.size
            )
    stages["ARCS-LBP histogram"] = histogram.ravel()
    return histogram.ravel()
