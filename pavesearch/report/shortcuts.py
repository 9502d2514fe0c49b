"""What a classifier scores that knows only an image's size, or only its mean colour."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pavesearch.metrics import METRICS, balanced_accuracy, confusion_matrix
from pavesearch.records.exhibits import Traits

SIZE, COLOUR = "Image size alone", "Colour alone"
# Our choices. A shortcut's balanced accuracy goes this share of the way from chance to 1,
LEAST_GAIN = 0.25
LEAST_ERRORS = 3  # and lies this many standard errors above chance.
_SHARPNESS = 2  # the kernel is this much narrower than Scott's rule, which is made for one smooth hump
_BRIGHTNESS_AND_TINTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]).T


@dataclass(frozen=True)
class Probe:
    results: pd.DataFrame  # a row of metrics for each repeat
    is_shortcut: bool


def probe_traits(traits: Traits, labels: np.ndarray, is_test: np.ndarray) -> dict[str, Probe]:
    """`is_test` has a row for each repeat. A trait that never varies is left out."""
    classes, labels, is_test = labels.max() + 1, labels[traits.rows], is_test[:, traits.rows]
    is_test = is_test[is_test.any(axis=1) & ~is_test.all(axis=1)]
    # Rounded, so that the tints of grey pictures are exactly 0.
    columns = {SIZE: traits.sizes, COLOUR: (traits.colours @ _BRIGHTNESS_AND_TINTS).round(2)}
    return {
        name: _probe(_closeness(x[:, np.ptp(x, axis=0) > 0]), labels, classes, is_test)
        for name, x in columns.items()
        if len(is_test) and np.ptp(x, axis=0).any()
    }


def _closeness(x: np.ndarray) -> np.ndarray:
    """A Gaussian kernel between all rows, on ranks."""
    ranks = pd.DataFrame(x).rank(pct=True).to_numpy(np.float32) - np.float32(0.5)
    ranks *= np.float32(_SHARPNESS * 12**0.5 * len(x) ** (1 / (x.shape[1] + 4)))
    halves = (ranks * ranks).sum(axis=1) / 2
    exponents = ranks @ ranks.T.copy() - halves - halves[:, None]
    return np.exp(exponents.clip(min=-60, out=exponents), out=exponents)  # denormal numbers are slow


def _probe(closeness: np.ndarray, labels: np.ndarray, classes: int, is_test: np.ndarray) -> Probe:
    """Parzen's classifier, with equal weight for each class."""
    confusions = []
    for test in is_test:
        voters = np.eye(classes, dtype=np.float32)[labels] * ~test[:, None]
        votes = closeness[test] @ (voters / voters.sum(axis=0).clip(min=1))
        confusions.append(confusion_matrix(labels[test], votes.argmax(axis=1), classes))
    tested = np.unique(labels[is_test.any(axis=0)], return_counts=True)[1]
    chance = 1 / len(tested)
    error = chance * np.sqrt((chance * (1 - chance) / tested).sum())
    gain = balanced_accuracy(np.sum(confusions, axis=0)) - chance
    results = pd.DataFrame([{name: metric(each) for name, metric in METRICS.items()} for each in confusions])
    return Probe(results, bool(gain > max(LEAST_GAIN * (1 - chance), LEAST_ERRORS * error)))
