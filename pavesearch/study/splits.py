"""The split of one repeat, in the form that is stored."""

import numpy as np

from pavesearch.data import Dataset
from pavesearch.data.splits import fold_rows, split_rows
from pavesearch.hashing import derive_seed
from pavesearch.records import TEST
from pavesearch.records.spec import StudySpec


def draw_split(dataset: Dataset, spec: StudySpec, repeat: int) -> np.ndarray:
    """Per row, the fold that validates on it, or TEST."""
    train, _ = split_rows(dataset, seed=spec.seed, repeat=repeat, test_size=spec.test_size)
    seed = derive_seed(spec.seed, repeat, "folds")
    fold_of = np.full(len(dataset), TEST, np.int16)
    for fold, (_, valid) in enumerate(
        fold_rows(dataset.labels, dataset.groups, train, folds=spec.folds, seed=seed)
    ):
        fold_of[valid] = fold
    return fold_of
