"""Squared distances and Gaussian kernels between rows."""

from collections.abc import Iterator

import numpy as np

_BLOCK_CELLS = 1 << 16


def distance_blocks(a: np.ndarray, b: np.ndarray, factor: float = 1.0) -> Iterator[tuple[slice, np.ndarray]]:
    """`factor` times the squared distances from `a` to `b`, a few rows at a time to stay in cache."""
    # With two more columns, one matrix product gives |a|² - 2 a·b + |b|².
    left, right = np.ones((len(a), a.shape[1] + 2)), np.full((len(b), a.shape[1] + 2), factor)
    left[:, 2:], right[:, 2:] = a, b
    left[:, 0] = np.einsum("ij,ij->i", left[:, 2:], left[:, 2:])
    right[:, 1] = factor * np.einsum("ij,ij->i", right[:, 2:], right[:, 2:])
    right[:, 2:] *= -2 * factor
    # With many columns, reading `b` once per block is what costs.
    step = max(32, a.shape[1] // 4, _BLOCK_CELLS // max(len(b), 1))
    for start in range(0, len(a), step):
        yield slice(start, start + step), left[start : start + step] @ right.T


def gaussian(powers: np.ndarray) -> np.ndarray:
    """In place. Far below −60 the exponential only turns slow."""
    return np.exp(powers.clip(-60, 0, out=powers), out=powers)


def kernel_sums(x: np.ndarray, centres: np.ndarray, gamma: float, weights: np.ndarray) -> np.ndarray:
    """Σ exp(−gamma ‖x − centre‖²) · weights, for each row of `x`."""
    sums = np.empty((len(x), weights.shape[1]))
    for block, powers in distance_blocks(x, centres, -gamma):
        sums[block] = gaussian(powers) @ weights
    return sums
