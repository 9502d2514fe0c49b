import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import StandardScaler

from pavesearch.models.scaling import Scaler


def test_agrees_with_scikit_learn_and_fills_gaps_with_the_training_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 3)) * [1e-12, 1, 1e6] + [0, 1e6, 0]
    x[rng.random(x.shape) < 0.2] = np.nan
    expected = np.nan_to_num(StandardScaler().fit(x[:30]).transform(x))
    np.testing.assert_allclose(Scaler.fit(x[:30])(x), expected, atol=1e-8)


@given(st.floats(-1e30, 1e30) | st.sampled_from([np.nan, np.inf]), st.integers(1, 3000))
def test_a_column_that_never_varied_is_ignored_from_then_on(value, rows):
    scaler = Scaler.fit(np.full((rows, 2), value))
    assert not scaler(np.array([[value, 5.0], [-np.inf, np.nan]])).any()
