"""Telling whether new images look like the training images, and whether they are among them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pavesearch.models.scaling import Scaler
from pavesearch.models.training import limit_threads

# Our choices.
MOST_ROWS, MOST_COLUMNS = 2000, 64
FEWEST_ROWS = 20  # in each half
VARIANCE_FLOOR = 0.01
USUAL_SHARE = 0.9  # the farthest few lie so far out that another road would pass


@dataclass(frozen=True)
class Familiarity:
    """A Mahalanobis distance from half of the training photos, and how far the other half usually lie."""

    scaler: Scaler
    whitening: np.ndarray
    limit: float

    @classmethod
    def fit(cls, x: np.ndarray, groups: np.ndarray) -> "Familiarity | None":
        """None if there are too few rows to tell. Rows of `x` beyond `groups` are ignored."""
        random = np.random.default_rng(0)
        rows = random.permutation(len(groups))[:MOST_ROWS]
        first = random.permutation(groups.max() + 1)[groups[rows]] % 2 == 0
        if min(first.sum(), (~first).sum()) < FEWEST_ROWS:
            return None
        traits = np.concatenate([_traits(x[part]) for part in np.array_split(rows, 8)])
        scaler = Scaler.fit(traits[first])
        z = scaler(traits[first])
        with limit_threads(1):
            variances, axes = np.linalg.eigh(z.T @ z / len(z))
            whitening = axes / np.sqrt(variances + VARIANCE_FLOOR)
            distances = np.linalg.norm(scaler(traits[~first]) @ whitening, axis=1)
        return cls(scaler, whitening, float(np.quantile(distances, USUAL_SHARE)))

    def unlike(self, x: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.scaler(_traits(x)) @ self.whitening, axis=1) > self.limit


def _traits(x: np.ndarray) -> np.ndarray:
    """Some of the columns. For pictures: colour, contrast, and roughness at three scales."""
    if x.ndim == 2:
        return x[:, :: -(-x.shape[1] // MOST_COLUMNS)]
    lines = x[:, :: max(1, x.shape[1] // 16)].astype(np.float32)
    steps = [np.abs(lines[:, :, lag:] - lines[:, :, :-lag]) for lag in (1, 2, 4) if lag < x.shape[2]]
    spreads = [lines.std(axis=(1, 2)), *(step.mean(axis=(1, 2, 3)) for step in steps)]
    return np.column_stack([lines.mean(axis=(1, 2)), *map(np.log1p, spreads)])


def image_marks(digests: Sequence[str]) -> np.ndarray:
    return np.array([int(digest[:16], 16) for digest in digests], np.uint64)


def row_marks(table: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        rounded = np.ascontiguousarray(table, "<f4")  # the last bits do not survive a spreadsheet
    return image_marks([hashlib.sha256(row).hexdigest() for row in rounded])
