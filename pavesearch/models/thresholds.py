"""Decision thresholds: one per class, summing to 1. The class whose score most exceeds its own is predicted.

With two classes that is the usual rule: the second wins when its score is above its threshold.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from pavesearch.errors import InputError
from pavesearch.models.training import softmax

Thresholds = tuple[float, ...]

_LOWEST_SCORE = 1e-12
# F1 is counted with decisions blurred by this part of the scores' spread, so that no single row decides.
_BLUR = 0.15


class Goal(NamedTuple):
    """Thresholds are tuned for this recall of one class, or else for macro F1."""

    recall: float | None = None
    of: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Goal":
        if text == "f1":
            return cls()
        asked = re.fullmatch(r"recall=(?P<share>\d*\.?\d+)(?:,\s*class=(?P<of>.+))?", str(text), re.DOTALL)
        if not asked or not 0 < float(asked["share"]) <= 1:
            raise InputError(
                f"threshold must be f1, none, or a recall up to 1 as in recall=0.9,class=NAME; got {text!r}."
            )
        return cls(float(asked["share"]), asked["of"])

    def __str__(self) -> str:
        return (
            "f1"
            if self.recall is None
            else f"recall={np.format_float_positional(self.recall, trim='-')},class={self.of}"
        )

    def in_words(self) -> str:
        return "macro F1" if self.recall is None else f"a recall of {self.recall:g} in the class {self.of}"


def decide(scores: np.ndarray, thresholds: Thresholds | None) -> np.ndarray:
    """Scores as shares again, in which the largest is the prediction."""
    return scores if thresholds is None else softmax(_logs(scores) - np.log(thresholds))


def for_f1(scores: np.ndarray, labels: np.ndarray) -> Thresholds:
    """The thresholds with the highest macro F1 on these rows."""
    from scipy.optimize import minimize

    logs, truth = _logs(scores), np.eye(scores.shape[1])[labels]
    blur = _BLUR * float(np.median(np.ptp(logs, axis=1))) / 2 or 1.0

    def loss(offsets: np.ndarray) -> tuple[float, np.ndarray]:
        votes = softmax(logs / blur + offsets)
        hits, involved = (votes * truth).sum(axis=0), (votes + truth).sum(axis=0).clip(min=1)
        gains = (truth - hits / involved) / involved  # of half the F1, per vote
        slopes = votes * (gains - (gains * votes).sum(axis=1, keepdims=True))
        return -len(logs) * (hits / involved).sum(), -len(logs) * slopes.sum(axis=0)

    limits = [(-1 / _BLUR, 1 / _BLUR)] * scores.shape[1]
    offsets = minimize(loss, np.zeros(scores.shape[1]), jac=True, method="L-BFGS-B", bounds=limits).x
    return tuple(softmax(-blur * offsets[None])[0].tolist())


def for_recall(scores: np.ndarray, labels: np.ndarray, label: int, recall: float) -> Thresholds:
    """The highest threshold of one class that is expected to find this share of its new rows."""
    logs = _logs(scores[labels == label])
    leads = np.sort(logs[:, label] - np.delete(logs, label, axis=1).max(axis=1))[::-1]
    # A new row falls into any of the n + 1 gaps between these with equal chance.
    found = min(math.ceil(recall * (len(leads) + 1)), len(leads))
    offsets = np.zeros((1, scores.shape[1]))
    offsets[0, label] = leads[found - 1] - 1e-6
    return tuple(softmax(offsets)[0].tolist())


def _logs(scores: np.ndarray) -> np.ndarray:
    return np.log(scores.clip(min=_LOWEST_SCORE))
