import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pavesearch.data import Dataset
from pavesearch.data.splits import fold_rows, split_rows
from pavesearch.errors import InputError

SEEDS = st.integers(0, 2**31)


def dataset_of(labels, groups):
    labels = np.asarray(labels)
    classes = tuple(map(str, range(labels.max() + 1)))
    names = list(map(str, range(len(labels))))
    return Dataset(
        source="test", kind="table", classes=classes, labels=labels, names=names, groups=np.asarray(groups)
    )


@st.composite
def datasets(draw):
    """Uneven classes in uneven groups that mix them; each class also has three groups of its own."""
    rng = np.random.default_rng(draw(SEEDS))
    classes, rows, groups = draw(st.integers(2, 6)), draw(st.integers(0, 300)), draw(st.integers(1, 60))
    labels = rng.choice(classes, rows, p=rng.dirichlet(np.ones(classes)))
    members = rng.choice(groups, rows, p=rng.dirichlet(np.ones(groups)))
    order = rng.permutation(rows + 3 * classes)
    return dataset_of(
        np.r_[labels, np.repeat(np.arange(classes), 3)][order],
        np.r_[members, groups + np.arange(3 * classes)][order],
    )


def assert_parts(dataset, first, second, rows):
    assert np.array_equal(np.sort(np.r_[first, second]), rows)
    assert not set(dataset.groups[first]) & set(dataset.groups[second])
    for part in (first, second):
        assert (np.diff(part) > 0).all()
        assert len(set(dataset.labels[part])) == len(dataset.classes)


@given(datasets(), SEEDS, st.floats(0.05, 0.9), st.integers(2, 10))
def test_splits_and_folds_keep_groups_whole_and_every_class_on_each_side(dataset, seed, test_size, count):
    train, test = split_rows(dataset, seed=seed, repeat=1, test_size=test_size)
    assert_parts(dataset, train, test, np.arange(len(dataset)))
    folds = fold_rows(dataset.labels, dataset.groups, train, folds=count, seed=seed)
    assert 2 <= len(folds) <= count
    assert np.array_equal(np.sort(np.concatenate([valid for _, valid in folds])), train)
    for fit, valid in folds:
        assert_parts(dataset, fit, valid, train)


@given(datasets(), SEEDS)
def test_folds_read_nothing_outside_their_rows(dataset, seed):
    train, test = split_rows(dataset, seed=seed, repeat=0)
    rng = np.random.default_rng(seed)
    labels, groups = dataset.labels.copy(), rng.permutation(1000)[dataset.groups]
    labels[test], groups[test] = rng.integers(0, 9, len(test)), rng.integers(0, 1000, len(test))
    np.testing.assert_equal(
        fold_rows(labels, groups, train, folds=5, seed=seed),
        fold_rows(dataset.labels, dataset.groups, train, folds=5, seed=seed),
    )


def test_ungrouped_rows_are_stratified_exactly():
    dataset = dataset_of(np.repeat([0, 1, 2], [100_000, 19_900, 100]), np.arange(120_000))
    train, test = split_rows(dataset, seed=0, repeat=0)
    assert np.bincount(dataset.labels[test]).tolist() == [30_000, 5_970, 30]
    for _, valid in fold_rows(dataset.labels, dataset.groups, train, folds=5, seed=0):
        assert np.bincount(dataset.labels[valid]).tolist() == [14_000, 2_786, 14]


def test_repeats_differ_repeat_exactly_and_stay_stratified_when_photos_mix_classes():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 80, 3600)
    dataset = dataset_of((rng.random(3600) < rng.beta(0.5, 4, 80)[groups]).astype(int), groups)
    tests = [split_rows(dataset, seed=seed, repeat=repeat)[1] for seed in (0, 1) for repeat in range(10)]
    assert len({test.tobytes() for test in tests}) == 20
    assert np.array_equal(tests[3], split_rows(dataset, seed=0, repeat=3)[1])
    assert len(np.unique(np.concatenate(tests))) > 0.95 * 3600
    for test in tests:
        assert np.bincount(dataset.labels[test]) / np.bincount(dataset.labels) == pytest.approx(0.3, abs=0.03)


def test_a_class_in_few_groups_gives_fewer_folds():
    labels, rows = np.repeat([0, 1], [20, 6]), np.arange(26)
    assert len(fold_rows(labels, np.r_[:20, 20, 20, 21, 21, 22, 22], rows, folds=5, seed=0)) == 3
    with pytest.raises(InputError, match="too few groups"):
        fold_rows(labels, np.minimum(rows, 20), rows, folds=5, seed=0)
