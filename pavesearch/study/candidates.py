"""A candidate is one dictionary: model parameters, feature settings and perhaps a mask."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pavesearch.search.space import Mask

MASK = "mask"
FEATURE_PREFIX = "features."

Candidate = Mapping[str, Any]


def model_parameters(candidate: Candidate) -> dict[str, Any]:
    return {
        name: value
        for name, value in candidate.items()
        if name != MASK and not name.startswith(FEATURE_PREFIX)
    }


def feature_settings(candidate: Candidate) -> dict[str, Any]:
    return {
        name.removeprefix(FEATURE_PREFIX): value
        for name, value in candidate.items()
        if name.startswith(FEATURE_PREFIX)
    }


def kept_columns(columns: np.ndarray | None, candidate: Candidate) -> np.ndarray | None:
    """Which of the matrix's columns a candidate uses, of those that earlier stages left. None is all."""
    if MASK not in candidate:
        return columns
    chosen = Mask.columns(candidate[MASK])
    return chosen if columns is None else columns[chosen]
