"""The last stage of an ensemble: softmax(Σₘ wₘ·log scoresₘ + b), with no weight below zero.

Members' scores differ in sharpness, and some were trained on balanced classes. The weights and biases undo
both, so the result is a calibrated probability.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pavesearch.models.base import Fitted, Fold, Model, Params
from pavesearch.models.training import softmax

LOWEST_SCORE = 1e-6  # a member that rules a class out can be outvoted
PENALTY = 0.5  # on squared weights, against the summed log loss; it keeps them finite when no row is wrong
LEAST_SHARE = 0.1  # a member with less of the say is not worth fitting, storing and running


def stack(member_scores: Sequence[np.ndarray]) -> np.ndarray:
    """What a blend reads: a block of columns per member."""
    return np.log(np.hstack(member_scores).clip(min=LOWEST_SCORE))


@dataclass(frozen=True)
class FittedBlend(Fitted):
    weights: np.ndarray  # per member
    biases: np.ndarray  # per class

    def scores(self, x: np.ndarray) -> np.ndarray:
        return softmax(self.weights @ x.reshape(len(x), len(self.weights), len(self.biases)) + self.biases)


class Blend(Model):
    """Its one candidate comes from `choose_blend`, so that the journal holds it."""

    name = "blend"
    defaults: dict[str, Any] = {"weights": [], "biases": []}
    domains: dict[str, Any] = {}

    def fit(self, fold: Fold, params: Params) -> FittedBlend:
        return FittedBlend(np.array(params["weights"]), np.array(params["biases"]))


def choose_blend(stacked: np.ndarray, labels: np.ndarray, classes: int) -> dict[str, list[float]]:
    """The parameters with the least log loss on these rows, which no member's fit has seen."""
    logs = stacked.reshape(len(stacked), -1, classes)
    logs = logs - logs.mean(axis=2, keepdims=True)
    spread = np.sqrt(np.square(logs).mean(axis=(0, 2))).clip(min=1e-9)
    logs /= spread[:, None]  # so that weights, and their penalty, compare between members
    kept = np.ones(len(spread), bool)
    while True:
        weights, biases = _least_log_loss(logs, labels, kept)
        weakest = np.flatnonzero(kept)[weights[kept].argmin()]
        if kept.sum() == 1 or weights[weakest] > LEAST_SHARE * weights.sum():
            return {"weights": _short(weights / spread), "biases": _short(biases)}
        kept[weakest] = False


def _least_log_loss(logs: np.ndarray, labels: np.ndarray, kept: np.ndarray) -> list[np.ndarray]:
    from scipy.optimize import minimize

    _, members, classes = logs.shape
    truth = np.eye(classes)[labels]

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        shares = softmax(theta[:members] @ logs + theta[members:])
        errors = shares - truth
        slopes = np.concatenate([np.einsum("nmk,nk->m", logs, errors), errors.sum(axis=0)])
        surprise = -np.log(shares[truth > 0].clip(min=1e-300)).sum()
        return surprise + PENALTY * theta @ theta, slopes + 2 * PENALTY * theta

    # A kept member's weight stays above zero, so that even useless members leave one to be fitted.
    bounds = [(1e-3, None) if keep else (0, 0) for keep in kept] + [(None, None)] * classes
    start = np.concatenate([kept, np.zeros(classes)])
    return np.split(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x, [members])


def _short(values: np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in values]
