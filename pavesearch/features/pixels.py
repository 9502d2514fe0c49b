"""Resized images: how they reach the networks."""

import numpy as np

from pavesearch.features.base import FeatureSet, Stages
from pavesearch.features.settings import Setting


class Pixels(FeatureSet):
    """Rows are uint8 pictures of (size, size, 3). Decoding is as quick as reading them back from a cache."""

    name = "pixels"
    options = {"size": Setting(64, 1, 2048)}
    cached = False
    tabular = False

    def longest_side(self) -> int:
        return 2 * self.settings["size"]  # leaves enough of the shorter side, up to 2:1

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        import cv2

        size = self.settings["size"]
        stages["Resized"] = cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
        return stages["Resized"]
