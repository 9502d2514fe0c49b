"""Train/test splits and inner folds: stratified by class, and never through a group."""

import numpy as np

from pavesearch.data.dataset import Dataset
from pavesearch.data.groups import renumber
from pavesearch.data.text import counted, listed
from pavesearch.errors import InputError
from pavesearch.hashing import derive_seed

# One group to test on, and two for the smallest cross-validation.
_LEAST_TRAIN_GROUPS = 2
_LEAST_GROUPS = _LEAST_TRAIN_GROUPS + 1
# Groups that mix classes cannot be dealt exactly, so the most even of several deals is kept.
_DEALS = 16
_MOST_DEALS = 200
_MANY_GROUPS = 2_000
_TOO_FEW_PHOTOS = "Add photos, or pass --groups none if the rows are independent."


def check_splittable(dataset: Dataset) -> None:
    """Refuse data that cannot give every class to the test part and to cross-validation."""
    if len(dataset.classes) < 2:
        raise InputError(
            f"{dataset.source} has only one class, {listed(dataset.classes)}. Classifying needs at least two."
        )
    rows, least, where = np.arange(len(dataset)), _LEAST_GROUPS, ""
    if dataset.fixed_test is not None:
        rows, test = np.flatnonzero(~dataset.fixed_test), np.flatnonzero(dataset.fixed_test)
        least, where = _LEAST_TRAIN_GROUPS, " in the training part"
        if untested := [name for n, name in enumerate(dataset.classes) if n not in dataset.labels[test]]:
            raise InputError(f"The ready-made test part has no {listed(untested)}. Give it every class.")
    unit = "image" if dataset.kind == "images" else "row"
    for number, name in enumerate(dataset.classes):
        groups = dataset.groups[rows][dataset.labels[rows] == number]
        if len(groups) < least:
            raise InputError(
                f"Class {name!r} is too small to split: it has {counted(len(groups), unit)}{where} "
                f"and needs {least}. Add more, or remove the class."
            )
        if (distinct := len(np.unique(groups))) < least:
            raise InputError(
                f"All {len(groups):,} {unit}s of class {name!r}{where} lie in "
                f"{'one group' if distinct == 1 else 'two groups'} (a source photo, or copies), "
                f"and splitting needs {least}. {_TOO_FEW_PHOTOS}"
            )


def split_rows(
    dataset: Dataset, *, seed: int, repeat: int, test_size: float = 0.3
) -> tuple[np.ndarray, np.ndarray]:
    """Sorted row numbers of one repeat's training and test parts, with every class in both."""
    if not 0 < test_size < 1:
        raise InputError(f"The test size must lie between 0 and 1, got {test_size}.")
    check_splittable(dataset)
    if dataset.fixed_test is not None:
        return np.flatnonzero(~dataset.fixed_test), np.flatnonzero(dataset.fixed_test)
    parts = _deal(
        dataset.labels,
        dataset.groups,
        shares=np.array([1 - test_size, test_size]),
        least=np.array([_LEAST_TRAIN_GROUPS, 1]),
        rng=np.random.default_rng(derive_seed("split", int(seed), int(repeat))),
    )
    if parts is None:
        raise InputError(f"No split by group puts every class on both sides. {_TOO_FEW_PHOTOS}")
    return np.flatnonzero(parts == 0), np.flatnonzero(parts == 1)


def fold_rows(
    labels: np.ndarray, groups: np.ndarray, rows: np.ndarray, *, folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """(fit, valid) row numbers within `rows`. Every class is in every part, if need be with fewer folds."""
    if folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, got {folds}.")
    rows = np.sort(rows)
    rng = np.random.default_rng(derive_seed("folds", int(seed)))
    for count in range(min(folds, len(rows)), 1, -1):
        shares, least = np.full(count, 1 / count), np.ones(count, dtype=int)
        parts = _deal(labels[rows], groups[rows], shares=shares, least=least, rng=rng)
        if parts is not None:
            return [(rows[parts != fold], rows[parts == fold]) for fold in range(count)]
    raise InputError(f"The training part has too few groups of a class to cross-validate. {_TOO_FEW_PHOTOS}")


def _deal(
    labels: np.ndarray, groups: np.ndarray, *, shares: np.ndarray, least: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """A part for each row, such that part p has about shares[p] of each class, in least[p] groups or more."""
    groups = renumber(groups)
    group_count = groups.max() + 1
    # For each class, the groups that hold it and how many of its rows each holds.
    holdings = [np.unique(groups[labels == label], return_counts=True) for label in np.unique(labels)]
    holdings.sort(key=lambda holding: len(holding[0]))
    if len(holdings[0][0]) < least.sum():
        return None
    wanted = 1 if group_count > _MANY_GROUPS or group_count == len(groups) else _DEALS
    best, best_error = None, np.inf
    for attempt in range(1, _MOST_DEALS + 1):
        parts = np.full(group_count, -1)
        error = sum(_deal_class(parts, *holding, shares, least, rng) for holding in holdings)
        if error < best_error:
            best, best_error = parts, error
        if best is not None and attempt >= wanted:
            return best[groups]
    return None


def _deal_class(
    parts: np.ndarray,
    groups: np.ndarray,
    sizes: np.ndarray,
    shares: np.ndarray,
    least: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Place the groups of one class that rarer classes left free. Returns how uneven the class ends up."""

    def held(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(parts[groups] + 1, weights, minlength=len(shares) + 1)[1:]

    free = rng.permutation(np.flatnonzero(parts[groups] < 0))
    short = np.repeat(np.arange(len(shares)), np.maximum(least - held(None), 0))
    first, rest = free[: len(short)], free[len(short) :]
    parts[groups[first]] = rng.permutation(short)[: len(first)]
    if len(rest):
        # Lay the groups end to end, and cut the line in proportion to what each part still lacks.
        order = rng.permutation(len(shares))
        lacking = np.maximum(shares * sizes.sum() - held(sizes), 0)[order]
        cuts = np.cumsum(lacking)[:-1] / lacking.sum() * sizes[rest].sum()
        parts[groups[rest]] = order[np.searchsorted(cuts, np.cumsum(sizes[rest]) - sizes[rest] / 2)]
    if len(first) < len(short):
        return np.inf
    return float(np.square(held(sizes) / sizes.sum() - shares).sum())
