"""Multinomial logistic regression: the usual head for pretrained embeddings."""

import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pavesearch.models.base import Fitted, Fold, Params
from pavesearch.models.parameters import FLAG, POSITIVE, DeclaredModel, Parameter, whole
from pavesearch.models.scaling import Scaler
from pavesearch.models.training import Classes, limit_threads, row_weights, softmax
from pavesearch.search.space import Float


@dataclass(frozen=True)
class FittedLogistic(Fitted):
    scaler: Scaler
    classes: Classes
    weights: np.ndarray  # (columns, classes)
    biases: np.ndarray
    size: int = 0

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.classes.widen(softmax(self.scaler(x) @ self.weights + self.biases))


class Logistic(DeclaredModel):
    name = "logistic"
    parameters: ClassVar = {
        "C": Parameter(1.0, POSITIVE, Float(1e-4, 100, log=True)),
        "max_iter": Parameter(300, whole(1, 1_000_000)),
        "balanced": Parameter(True, FLAG),
    }
    starts = ({"C": 0.03}, {"C": 1}, {"C": 30})

    def cost(self, params: Params) -> float:
        return 3.0

    def fit(self, fold: Fold, params: Params) -> FittedLogistic:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        classes, labels = Classes.of(fold)
        train = fold.x[fold.train]
        scaler = Scaler.fit(train)
        weights, biases = np.zeros((train.shape[1], len(classes))), np.zeros(len(classes))
        if len(classes) > 1:
            regression = LogisticRegression(C=params["C"], max_iter=params["max_iter"])
            # `max_iter` is a budget: a candidate that uses it up is scored as it stands.
            with (
                limit_threads(fold.threads),
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            ):
                regression.fit(
                    scaler(train).astype(np.float32), labels, row_weights(labels, params["balanced"])
                )
            # With two classes there is one row of weights: the second class against the first.
            fitted = slice(-len(regression.intercept_), None)
            weights[:, fitted], biases[fitted] = regression.coef_.T, regression.intercept_
        return FittedLogistic(scaler, classes, weights, biases, weights.size + biases.size)
