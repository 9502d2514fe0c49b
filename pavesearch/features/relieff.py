"""ReliefF feature weights (Kononenko 1994), as Hoang and Nguyen (2023) use them to rank their columns."""

import numpy as np

from pavesearch.errors import InputError

BLOCK_CELLS = 2**20  # distances or differences held at one time


def relieff(
    x: np.ndarray, y: np.ndarray, neighbours: int = 10, *, samples: int | None = None, seed: int = 0
) -> np.ndarray:
    """One weight per column, from −1 to 1: how much more it differs from near misses than from near hits.

    `samples` scores only that many rows, drawn by `seed`; their neighbours still come from all rows.
    A missing cell counts as its column's median in finding neighbours, and is left out of the differences.
    """
    from scipy.spatial.distance import cdist

    x, y = np.asarray(x, np.float64), np.asarray(y)
    if x.ndim != 2 or y.shape != x.shape[:1]:
        raise InputError(f"ReliefF needs a table and one label per row, not shapes {x.shape} and {y.shape}.")
    if neighbours < 1 or (samples is not None and samples < 1):
        raise InputError(
            f"ReliefF needs neighbours and samples of 1 or more, not {neighbours} and {samples}."
        )
    _, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError("ReliefF needs rows of two classes or more.")
    scaled, filled = _scale(x)
    scored = np.sort(np.random.default_rng(seed).permutation(len(x))[:samples])

    weights = np.zeros(x.shape[1])
    for label, size in enumerate(sizes):
        members = np.flatnonzero(labels == label)
        candidates = filled[members]
        for hits in (True, False):
            rows = scored[(labels[scored] == label) == hits]
            if not (count := min(neighbours, size - hits)):
                continue
            step = max(1, BLOCK_CELLS // max(size, count * x.shape[1]))
            for block in (rows[start : start + step] for start in range(0, len(rows), step)):
                distances = cdist(filled[block], candidates, "cityblock")
                if hits:
                    distances[np.arange(len(block)), np.searchsorted(members, block)] = np.inf
                nearest = members[np.argpartition(distances, count - 1, axis=1)[:, :count]]
                gaps = np.abs(scaled[nearest] - scaled[block, None])
                mean_gaps = np.nansum(gaps, axis=1) / np.maximum((~np.isnan(gaps)).sum(axis=1), 1)
                shares = -np.ones(len(block)) if hits else size / (len(x) - sizes[labels[block]])
                weights += shares @ mean_gaps
    return weights / len(scored)


def _scale(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns on [0, 1]: with missing cells as NaN, and with them filled."""
    known = np.isfinite(x)
    x = np.where(known, x, np.where(known.any(axis=0), np.nan, 0))
    low, high = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
    scaled = (x - low) / np.where(high > low, high - low, 1)
    return scaled, scaled if known.all() else np.where(known, scaled, np.nanmedian(scaled, axis=0))
