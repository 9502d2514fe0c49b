"""What table models have in common: a fold's classes and weights, scores, and thread limits."""

import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pavesearch.models.base import Fold

LOGIT_GAIN = 4.0  # least squares gives probabilities, and the logistic's slope at its centre is 1/4


@dataclass(frozen=True)
class Classes:
    """The dataset's classes that a fit has seen. Inside the fit they are numbered from 0 without gaps."""

    seen: np.ndarray
    total: int

    @classmethod
    def of(cls, fold: Fold) -> tuple["Classes", np.ndarray]:
        """The classes among the training rows, and those rows' labels in the fit's own numbering."""
        seen, labels = np.unique(fold.y[fold.train], return_inverse=True)
        return cls(seen, fold.classes), labels

    def __len__(self) -> int:
        return len(self.seen)

    def widen(self, scores: np.ndarray) -> np.ndarray:
        """Scores with one column per class of the dataset; an unseen class gets 0."""
        wide = np.zeros((len(scores), self.total))
        wide[:, self.seen] = scores
        return wide


def row_weights(labels: np.ndarray, balanced: bool) -> np.ndarray:
    """Weights with mean 1. If `balanced`, every class weighs the same in total."""
    if not balanced:
        return np.ones(len(labels))
    counts = np.bincount(labels)
    return (len(labels) / (len(counts) * counts))[labels]


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def limit_threads(threads: int) -> AbstractContextManager[Any]:
    """Hold the BLAS and OpenMP libraries loaded so far to this many threads."""
    return _thread_pools(len(sys.modules)).limit(limits=threads)


@lru_cache(maxsize=1)
def _thread_pools(imported_modules: int) -> Any:
    # Finding the pools takes longer than a small fit, so look again only after an import.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
