import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier

from pavesearch.models.forest_trees import BINS, LEAF, bin_columns, grow
from tests.models.problems import accuracy, blobs, fit, frozen


def binned(x):
    columns = np.ascontiguousarray(x.T, dtype=float)
    return bin_columns(columns, columns.argsort(axis=1))


def impurity(y, *sides):
    return sum(side.sum() * (1 - np.sum((np.bincount(y[side]) / side.sum()) ** 2)) for side in sides)


def lowest_impurity(x, y, min_leaf):
    cuts = [column <= value for column in x.T for value in np.unique(column)]
    allowed = [left for left in cuts if min(left.sum(), (~left).sum()) >= min_leaf]
    return min((impurity(y, left, ~left) for left in allowed), default=None)


@pytest.mark.parametrize(("rows", "min_leaf", "max_depth"), [(50, 1, -1), (60, 4, -1), (250, 1, 2)])
def test_every_node_takes_the_cut_with_the_lowest_gini_impurity(rows, min_leaf, max_depth):
    rng = np.random.default_rng(rows)
    x, y, draws = rng.normal(size=(rows, 3)), rng.integers(3, size=rows), rng.poisson(1, rows)
    x[:, 0] = x[:, 0].round()
    column, threshold, child, shares = grow(*binned(x), y, draws, 3, 3, max_depth, min_leaf, np.uint64(1))

    def visit(node, x, y, depth):
        np.testing.assert_allclose(shares[node], np.bincount(y, minlength=3) / len(y), atol=1e-6)
        best = lowest_impurity(x, y, min_leaf)
        assert (column[node] == LEAF) == (best is None or len(set(y)) == 1 or depth == max_depth)
        if column[node] != LEAF:
            left = x[:, column[node]] <= threshold[node]
            assert impurity(y, left, ~left) == pytest.approx(best)
            visit(child[node], x[left], y[left], depth + 1)
            visit(child[node] + 1, x[~left], y[~left], depth + 1)

    visit(0, x.repeat(draws, axis=0), y.repeat(draws), 0)


@given(st.integers(1, 3000), st.integers(1, 2000), st.floats(0, 0.95))
def test_bins_keep_the_order_and_merge_values_only_when_they_must(rows, levels, zeros):
    rng = np.random.default_rng(rows)
    values = (rng.integers(levels, size=rows) - levels // 2) * (rng.random(rows) > zeros)
    (bins,), (lows,), (highs,) = binned(values[:, None])
    used = int(bins.max()) + 1
    assert used == min(BINS, len(set(values)))
    assert (lows[bins] <= values).all() and (values <= highs[bins]).all()
    assert (highs[: used - 1] < lows[1:used]).all()


def test_scores_are_as_close_to_scikit_learns_as_its_own_next_seed():
    fold = blobs(rows=3000, columns=16, gap=3)
    fold = frozen(fold, train=fold.valid[:600], valid=fold.train)
    train, valid = fold.x[fold.train], fold.x[fold.valid]
    first, second = (
        RandomForestClassifier(random_state=seed).fit(train, fold.y[fold.train]).predict_proba(valid)
        for seed in (0, 1)
    )
    fitted = fit("forest:balanced=false", fold)
    assert np.abs(fitted.scores(valid) - first).mean() < 1.15 * np.abs(second - first).mean()
    assert accuracy(fitted, fold) > np.mean(first.argmax(axis=1) == fold.y[fold.valid]) - 0.02


def test_the_seed_changes_the_forest_and_threads_do_not():
    fold = blobs(gap=2)
    one, two, other = (
        fit("forest", frozen(fold, **each)).scores(fold.x) for each in ({}, {"threads": 2}, {"seed": 1})
    )
    np.testing.assert_array_equal(one, two)
    assert not np.allclose(one, other)
