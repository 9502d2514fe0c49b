"""What the perceptrons read: each row three times over.

Hand-made features are often skewed, and nearly copies of each other. What separates classes then lies in
their small differences, which a network finds only slowly unless they are magnified.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pavesearch.models.scaling import Scaler, whitening

KNOTS = 512
_SHARES = (np.arange(KNOTS) + 0.5) / KNOTS
_NORMAL_SCORES = np.array([NormalDist().inv_cdf(share) for share in _SHARES])


@dataclass(frozen=True)
class Views:
    """Normal scores of the columns' ranks; those decorrelated; and the columns themselves decorrelated."""

    scaler: Scaler
    knots: np.ndarray  # (columns, KNOTS): quantiles of the standardised columns
    rank_whitening: np.ndarray
    value_whitening: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> "Views":
        scaler = Scaler.fit(x)
        z, chance = scaler(x), x.shape[1] / len(x)  # the fewer the rows, the less a small variance means
        knots = np.quantile(z, _SHARES, axis=0).T
        return cls(scaler, knots, whitening(_ranked(z, knots), chance / 2), whitening(z, chance / 20))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        z = self.scaler(x)
        ranked = _ranked(z, self.knots)
        views = [ranked, ranked @ self.rank_whitening, np.arcsinh(z @ self.value_whitening)]
        return np.hstack(views, dtype=np.float32)


def _ranked(z: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Equal values get the middle of their ranks: the mean of looking from below and from above."""
    ranked = np.empty_like(z)
    for column, (values, own) in enumerate(zip(z.T, knots, strict=True)):
        upper, lower = np.interp(values, own, _NORMAL_SCORES), -np.interp(-values, -own[::-1], _NORMAL_SCORES)
        ranked[:, column] = (upper + lower) / 2
    return ranked
