"""The split of one repeat, in the form that is stored."""

from dataclasses import replace

import numpy as np

from pavesearch.data import Dataset
from pavesearch.data.splits import check_splittable, fold_rows, split_rows
from pavesearch.errors import InputError
from pavesearch.hashing import derive_seed
from pavesearch.records import TEST
from pavesearch.records.spec import StudySpec
from pavesearch.study.settings import MOST_REPEATS, Protocol


def fitted_to(dataset: Dataset, protocol: Protocol, *, repeats_given: bool) -> Protocol:
    """Refuse data that cannot be split. Leaving one group out takes a repeat for each group."""
    check_splittable(dataset)
    if protocol.split == "random":
        return protocol
    groups = len(np.unique(dataset.groups))
    if dataset.fixed_test is not None:
        raise InputError("These data come with a test part of their own, so no group can be left out.")
    if groups > MOST_REPEATS:
        raise InputError(f"There are {groups:,} groups to leave out. Name roads or surveys with --groups.")
    if repeats_given and protocol.repeats > groups:
        raise InputError(f"There are only {groups} groups to leave out, not {protocol.repeats}.")
    return protocol if repeats_given else replace(protocol, repeats=groups)


def draw_split(dataset: Dataset, spec: StudySpec, repeat: int) -> np.ndarray:
    """Per row, the fold that validates on it, or TEST."""
    if spec.split == "leave-one-group-out":
        train = np.flatnonzero(dataset.groups != np.unique(dataset.groups)[repeat])
    else:
        train, _ = split_rows(dataset, seed=spec.seed, repeat=repeat, test_size=spec.test_size)
    seed = derive_seed(spec.seed, repeat, "folds")
    fold_of = np.full(len(dataset), TEST, np.int16)
    for fold, (_, valid) in enumerate(
        fold_rows(dataset.labels, dataset.groups, train, folds=spec.folds, seed=seed)
    ):
        fold_of[valid] = fold
    return fold_of
