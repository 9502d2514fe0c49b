"""Scattering coefficients pooled over the image, in place of the masks and Hu moments of `scattering`."""

import numpy as np

from pavesearch.features.base import FeatureSet, Stages
from pavesearch.features.settings import Setting
from pavesearch.features.wavelets import resized_grey, scatter

FLOOR = 1e-6  # of a channel's mean, for flat images


class PooledScattering(FeatureSet):
    """For each scale and angle: how strong the response is, and how unevenly it is spread."""

    name = "pooled-scattering"
    options = {
        "size": Setting(128, 16, 2048, search=(64, 128, 256)),
        "scales": Setting(3, 1, 5),
        "angles": Setting(8, 2, 16),
    }

    def longest_side(self) -> int:
        return self.settings["size"]

    def columns(self) -> list[str]:
        return [
            f"scale{scale}_angle{angle}_{statistic}"
            for statistic in ("log_mean", "variation")
            for scale in range(self.settings["scales"])
            for angle in range(self.settings["angles"])
        ]

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        settings = self.settings
        grey = resized_grey(image, settings["size"])
        grey /= max(float(grey.mean()), 1)
        channels = scatter(grey, settings["scales"], settings["angles"])
        stages["Grey over its mean"] = grey
        for scale, strongest in enumerate(channels.max(axis=1)):
            stages[f"Strongest angle, scale {scale}"] = strongest
        means = stages["Channel means"] = np.maximum(channels.mean(axis=(2, 3)).ravel(), FLOOR)
        return np.concatenate([np.log(means), channels.std(axis=(2, 3)).ravel() / means])
