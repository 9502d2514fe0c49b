"""Thin dark lines, from the Hessian of the brightness. They keep the contrast that `patterns` scales away."""

import functools

import numpy as np

from pavesearch.features.base import FeatureSet, Stages
from pavesearch.features.settings import Setting
from pavesearch.features.steerable import PROFILES, gaussian, separable

SCALES = {"fine": 1, "medium": 2, "coarse": 4}
PERCENTILES = (90, 99, 99.9)


class DarkLines(FeatureSet):
    """At three scales: how strong the darkest lines are, and how they line up in four directions."""

    name = "dark-lines"
    threaded = True
    options = {"sigma": Setting(1.0, 0.5, 8, search=(0.7, 1.0, 1.4, 2.0))}  # of the finest scale

    def columns(self) -> list[str]:
        names = [f"p{percentile:g}".replace(".", "") for percentile in PERCENTILES]
        names += [f"{line}_{statistic}" for line in PROFILES for statistic in ("peak", "std")]
        return [f"{scale}_{name}" for scale in SCALES for name in names]

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        from pavesearch.features.kernels import statistics

        grey = statistics.split_grey(image)[0]
        grey /= max(float(grey.mean()), 1)
        stages["Grey over its mean"] = grey
        row: list[float] = []
        for scale, factor in SCALES.items():
            sigma = self.settings["sigma"] * factor
            bell, slope, curve = gaussian(sigma)
            hessian = (
                separable(grey, curve, bell),
                separable(grey, bell, curve),
                separable(grey, slope, slope),
            )
            lines = stages[f"Dark lines, {scale}"] = statistics.valleys(*hessian, sigma * sigma)
            row += _percentiles(lines, PERCENTILES)
            for sums, lengths in zip(statistics.project(lines), _line_lengths(lines.shape), strict=True):
                profile = sums / lengths
                _, _, std, _, high = statistics.summarise(profile)
                row += high - _percentiles(profile, (50,))[0], std
        return np.array(row)


@functools.lru_cache(64)
def _line_lengths(shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
    from pavesearch.features.kernels.statistics import project

    return project(np.ones(shape, np.float32))


def _percentiles(values: np.ndarray, percents: tuple[float, ...]) -> list[float]:
    """`np.percentile` for rising percents, without its overhead, and sorting only the top of the values."""
    last = values.size - 1
    lowest = int(last * percents[0] / 100)
    top = np.sort(np.partition(values, lowest, axis=None)[lowest:])
    places = [divmod(last * percent / 100 - lowest, 1) for percent in percents]
    return [top.item(int(i)) * (1 - part) + top.item(int(i) + (part > 0)) * part for i, part in places]
