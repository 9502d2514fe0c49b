"""A user's plug-ins. Only the head gets this file."""

from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifier

from pavesearch import Estimator, Float


def darkest_lines(image):
    Path("/tmp/extracted-here").touch()
    grey = image.mean(axis=2) / image.mean()
    return np.array([grey.mean(axis=0).min(), grey.mean(axis=1).min(), grey.std()])


class TracedRidge(RidgeClassifier):
    def fit(self, x, y):
        Path("/tmp/fitted-here").touch()
        return super().fit(x, y)


Ridge = Estimator(TracedRidge(), {"alpha": Float(0.01, 10, log=True)})
