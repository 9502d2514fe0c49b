import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pavesearch.models import create_model, svm, vectorised
from tests.models.problems import accuracy, blobs, fit, predictions

FOLD = blobs(rows=300, columns=8, classes=4, gap=2, shares=[0.4, 0.3, 0.2, 0.1])
Z = StandardScaler().fit(FOLD.x[FOLD.train]).transform(FOLD.x)


def decisions(fitted):
    return fitted.decisions(fitted.scaler(FOLD.x))


@given(st.floats(-2, 3), st.floats(-3, 1), st.booleans())
def test_one_against_one_solves_the_same_problem_as_libsvm(log_c, log_gamma, balanced):
    params = {"C": 10**log_c, "gamma": 10**log_gamma}
    oracle = SVC(**params, class_weight="balanced" if balanced else None, decision_function_shape="ovo")
    expected = oracle.fit(Z[FOLD.train], FOLD.y[FOLD.train]).decision_function(Z)
    fitted = fit("svm", FOLD, **params, balanced=balanced)
    np.testing.assert_allclose(decisions(fitted), expected, atol=0.02)
    clear = (np.abs(expected) > np.abs(decisions(fitted) - expected)).all(axis=1)
    np.testing.assert_array_equal(fitted.scores(FOLD.x).argmax(axis=1)[clear], oracle.predict(Z)[clear])


def test_one_against_the_rest_agrees_with_scikit_learn():
    oracle = OneVsRestClassifier(SVC(C=10, gamma=0.05)).fit(Z[FOLD.train], FOLD.y[FOLD.train])
    fitted = fit("svm:multiclass=ovr,C=10,gamma=0.05,balanced=false", FOLD)
    np.testing.assert_allclose(decisions(fitted), oracle.decision_function(Z), atol=0.01)
    np.testing.assert_array_equal(predictions(fitted, FOLD), oracle.predict(Z[FOLD.valid]))


@pytest.mark.parametrize("cache_bytes", [0, 3000])
def test_past_the_memory_bounds_the_machine_is_the_same(monkeypatch, cache_bytes):
    model = create_model("svm:C=300,relative_gamma=0.2")  # a fit long enough to shrink
    stored, stored_bytes = fit(model, FOLD), model.prepare(FOLD).nbytes
    monkeypatch.setattr(svm, "KERNEL_CACHE_BYTES", cache_bytes)
    np.testing.assert_array_equal(decisions(fit(model, FOLD)), decisions(stored))
    monkeypatch.setattr(svm, "DISTANCE_BYTES", 1000)
    np.testing.assert_allclose(decisions(fit(model, FOLD)), decisions(stored), atol=0.01)
    assert model.prepare(FOLD).nbytes < 4 * len(FOLD.train) ** 2 < stored_bytes


def test_relative_gamma_suits_any_width_and_yields_to_gamma():
    for columns in (12, 512):
        fold = blobs(columns=columns, gap=10)
        fitted = fit("svm", fold, relative_gamma=0.5)
        assert fitted.gamma == 0.5 / columns
        assert accuracy(fitted, fold) > 0.9
    assert list(create_model("svm:gamma=0.1").space()) == ["C"]
    assert fit("svm", FOLD, gamma=0.1, relative_gamma=5).gamma == 0.1


def test_a_hopeless_fit_stops_after_its_steps():
    noise = blobs(columns=2, gap=0)
    short, long = (fit("svm:C=1e12,gamma=0.01", noise, steps_per_row=steps) for steps in (1, 200))
    assert np.isfinite(long.scores(noise.x)).all()
    assert np.abs(short.weights).sum() < np.abs(long.weights).sum()


def test_only_large_tables_get_a_caution():
    assert create_model("svm").caution(12_000, 28) is None
    assert "100,000" in create_model("svm").caution(100_000, 28)


@given(st.floats(-60, 60))
def test_the_vectorised_exponential_has_nine_digits(x):
    assert vectorised.exp(x) == pytest.approx(np.exp(x), rel=1e-9, abs=0)
