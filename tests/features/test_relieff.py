import tracemalloc

import numpy as np
import pytest

from pavesearch.errors import InputError
from pavesearch.features.relieff import relieff
from tests.features import oracles


def interaction(rows):
    """The label is the exclusive or of the first two columns, so neither tells anything alone."""
    x = np.random.default_rng(0).normal(size=(rows, 6)) * [1, 1000, 1, 1, 1, 1]
    return x, (x[:, 0] > 0) ^ (x[:, 1] > 0)


def test_weights_match_the_oracle_with_small_classes_and_a_constant_column():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(["a", "b", "c", "d"], [50, 25, 4, 1]))
    x = np.column_stack([rng.normal(size=(80, 4)) + (y == "b")[:, None], np.ones(80)])
    np.testing.assert_allclose(relieff(x, y, 10), oracles.relieff(x, y, 10), atol=1e-12)
    scored = np.random.default_rng(3).permutation(80)[:20]
    np.testing.assert_allclose(
        relieff(x, y, 3, samples=20, seed=3), oracles.relieff(x, y, 3, scored), atol=1e-12
    )


def test_columns_that_matter_only_together_rank_first_despite_missing_cells():
    x, y = interaction(500)
    x[np.random.default_rng(1).random(x.shape) < 0.1] = np.nan
    x[:, 5] = np.nan
    weights = relieff(x, y)
    assert min(weights[:2]) > 3 * max(abs(weights[2:])) and weights[5] == 0


def test_memory_does_not_grow_with_the_square_of_the_rows():
    x, y = interaction(6000)
    relieff(x[:50], y[:50])  # imports SciPy
    tracemalloc.start()
    relieff(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # all the distances would take 288 MB


def test_one_class_is_refused():
    with pytest.raises(InputError, match="two classes"):
        relieff(np.eye(3), np.zeros(3))
