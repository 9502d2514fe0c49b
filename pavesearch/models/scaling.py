"""The standardiser that every table model shares."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scaler:
    """Z-scores with the mean and deviation of the rows it was fitted on.

    A missing or infinite cell becomes the mean. A column that was constant or empty there becomes 0 in
    every later row too: nothing was learnt from it, so it must not move a prediction.
    """

    mean: np.ndarray
    factor: np.ndarray  # 1 / deviation

    @classmethod
    def fit(cls, x: np.ndarray) -> "Scaler":
        values = np.array(x, dtype=np.float64)
        missing = ~np.isfinite(values)
        known = np.maximum(len(values) - missing.sum(axis=0), 1)
        values[missing] = 0
        mean = values.sum(axis=0) / known
        values -= mean
        values[missing] = 0
        deviation = np.sqrt(np.einsum("ij,ij->j", values, values) / known)
        # Rounding in the mean leaves a constant column a deviation of up to this size.
        varies = deviation > known * np.finfo(np.float64).eps * np.abs(mean)
        return cls(mean, np.divide(1, deviation, out=np.zeros_like(mean), where=varies))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """A new float64 array, all finite."""
        scaled = np.subtract(x, self.mean, dtype=np.float64)
        scaled[~np.isfinite(scaled)] = 0
        scaled *= self.factor
        return scaled


def whitening(z: np.ndarray, padding: float) -> np.ndarray:
    """What decorrelates centred columns. Directions with less variance than `padding` stay small."""
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    padded = variances + padding
    padded *= np.mean(variances / padded) or 1  # a direction still has variance 1 on average
    return axes / np.sqrt(padded) @ axes.T
