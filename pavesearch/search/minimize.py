"""Minimise a function over a box, in this process, with any searcher."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pavesearch.errors import InputError, StudyError
from pavesearch.search.registry import Searcher, create_optimizer
from pavesearch.search.space import Array


@dataclass(frozen=True)
class Minimum:
    x: Array
    fun: float
    nfev: int
    trace: Array  # the best value so far, after each generation
    evaluations: NDArray[np.int64]  # the evaluations spent, after each generation


def minimize(
    f: Callable[[Array], Any],
    bounds: ArrayLike,
    searcher: Searcher = "aheo",
    budget: int = 5000,
    seed: int = 0,
    vectorized: bool = False,
) -> Minimum:
    """Minimise `f` in `budget` evaluations. `bounds` holds one (low, high) pair per dimension.

    A vectorized `f` maps (n, d) to (n,). Its argument is read-only. NaN marks a failed evaluation.
    """
    lower, upper = _box(bounds)
    optimizer = create_optimizer(searcher, lower=lower, upper=upper, budget=budget, seed=seed)
    trace, evaluations = [], []
    while len(positions := optimizer.ask().view()):
        positions.flags.writeable = False
        optimizer.tell(f(positions) if vectorized else [f(x) for x in positions])
        trace.append(optimizer.best_value)
        evaluations.append(optimizer.evaluations)
    if optimizer.best_value == np.inf:
        raise StudyError(f"All {optimizer.evaluations} evaluations gave NaN or infinity. Check the function.")
    return Minimum(
        optimizer.best_position,
        optimizer.best_value,
        optimizer.evaluations,
        np.array(trace),
        np.array(evaluations),
    )


def _box(bounds: ArrayLike) -> Array:
    message = "bounds must list one finite (low, high) pair per dimension, with low <= high."
    try:
        box = np.array(bounds, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if box.shape[1:] != (2,) or not len(box) or not np.isfinite(box).all() or (box[:, 0] > box[:, 1]).any():
        raise InputError(message)
    return box.T.copy()
