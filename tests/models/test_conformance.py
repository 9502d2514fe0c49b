"""What every model of tables must do. Registering a model enrols it."""

import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from pavesearch.errors import InputError
from pavesearch.models import MODELS, Estimator, create_model
from pavesearch.search.space import Choice, Int
from tests.models.problems import accuracy, blobs, fit, frozen, predictions

TABLE_MODELS = [name for name in MODELS if MODELS.load(name).images is None]
QUICK = {"mlp-ensemble": "mlp-ensemble:members=2,layers=1,epochs=10"}
OWN = Estimator(ExtraTreesClassifier(10), {"max_depth": Int(2, 9), "criterion": Choice(["gini", "entropy"])})
EASY, HARD = blobs(), blobs(gap=2)


@pytest.fixture(
    params=[*TABLE_MODELS, "svm:multiclass=ovr", "mlp:loss=mse", OWN], ids=lambda p: getattr(p, "name", p)
)
def model(request):
    return create_model(QUICK.get(request.param, request.param))


def scores(model, fold):
    return fit(model, fold).scores(HARD.x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_learns_separable_classes(model, dtype):
    fold = frozen(EASY, x=EASY.x.astype(dtype))
    assert accuracy(fit(model, fold), fold) >= 0.9


def test_scores_are_shares_whatever_the_batch(model):
    fitted = fit(model, HARD)
    x = np.vstack([HARD.x, HARD.x[:3] * 1e6])
    shares = fitted.scores(x)
    assert shares.shape == (len(x), 3)
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(fitted.scores(x[7:8]), shares[7:8], atol=1e-5)
    assert fitted.scores(x[:0]).shape == (0, 3)


def test_validate_predicts_as_fit_whatever_was_validated_before(model):
    prepared = model.prepare(HARD)
    for params in (model.complete(corner(model, 0)), model.complete({})):
        validation, fitted = model.validate(prepared, params), model.fit(HARD, params)
        np.testing.assert_array_equal(validation.predicted, predictions(fitted, HARD))
        assert (validation.size, validation.curves) == (fitted.size, fitted.curves())


def test_only_the_seed_and_the_training_rows_decide_the_fit(model):
    outside = np.isin(np.arange(len(HARD.x)), HARD.valid)
    blind = frozen(
        HARD,
        x=np.where(outside[:, None], -1e9, HARD.x),
        y=np.where(outside, -1, HARD.y),
        valid=HARD.valid[:0],
    )
    np.testing.assert_array_equal(scores(model, blind), scores(model, HARD))


def corner(model, end):
    return {
        name: domain.values[end] if isinstance(domain, Choice) else (domain.low, domain.high)[end]
        for name, domain in model.space().items()
    }


@pytest.mark.parametrize("end", [0, -1])
def test_corners_of_the_space_fit(model, end):
    params = json.loads(json.dumps(model.complete(corner(model, end))))
    model.check(params)
    fold = blobs(rows=60, gap=2)
    assert np.isfinite(model.fit(fold, params).scores(fold.x)).all()


def test_writable_input_is_left_unchanged(model):
    fold = blobs()
    fold.x.flags.writeable = True
    fold.x[0, 0] = np.nan
    before = fold.x.copy()
    fit(model, fold).scores(fold.x)
    np.testing.assert_array_equal(fold.x, before)


def test_missing_cells_and_empty_or_constant_columns(model):
    x = np.where(np.random.default_rng(0).random(EASY.x.shape) < 0.03, np.nan, EASY.x)
    fold = frozen(EASY, x=np.column_stack([x, np.full(len(x), np.nan), np.full(len(x), 0.1)]))
    fitted = fit(model, fold)
    assert np.isfinite(fitted.scores(fold.x)).all()
    assert accuracy(fitted, fold) >= 0.85


@pytest.mark.parametrize("kept", [[0, 2], [1, 2], [1]])
def test_a_class_absent_from_training_keeps_its_column(model, kept):
    fold = frozen(EASY, train=EASY.train[np.isin(EASY.y[EASY.train], kept)])
    shares = fit(model, fold).scores(fold.x)
    assert shares.shape == (len(fold.x), 3)
    known = np.isin(fold.y, kept)
    assert np.mean(shares.argmax(axis=1)[known] == fold.y[known]) >= 0.9
    assert set(model.validate(model.prepare(fold), model.complete({})).predicted) == set(kept)


@pytest.mark.parametrize(
    "shape", [{"classes": 2}, {"classes": 2, "columns": 1}], ids=["two classes", "one column"]
)
def test_smallest_shapes(model, shape):
    fold = blobs(**shape)
    assert accuracy(fit(model, fold), fold) >= 0.9


def test_repeated_training_rows(model):
    fold = frozen(EASY, train=np.concatenate([EASY.train, EASY.train[:40], EASY.train[:40]]))
    assert accuracy(fit(model, fold), fold) >= 0.9


@pytest.mark.parametrize("name", ["svm", "lightgbm", "forest", "mlp", "logistic"])
def test_balancing_finds_more_of_a_rare_class(name):
    fold = blobs(rows=900, columns=2, classes=2, gap=1.5, shares=[0.9, 0.1])
    rare = fold.y[fold.valid] == 1
    balanced, plain = (
        predictions(fit(spec, fold), fold)[rare].mean() for spec in (name, f"{name}:balanced=false")
    )
    assert balanced > plain + 0.05


@pytest.mark.parametrize("name", TABLE_MODELS)
def test_nonsense_is_refused_for_every_parameter(name):
    for parameter in create_model(name).defaults:
        for value in ("abc", "-2", "nan", "inf"):
            with pytest.raises(InputError, match=parameter):
                create_model(f"{name}:{parameter}={value}")


def test_the_driver_imports_no_heavy_library():
    script = (
        "import sys; from pavesearch.models import MODELS, create_model\n"
        "for name in MODELS: model = create_model(name); model.space(); model.check(model.defaults)\n"
        "print(*{'sklearn', 'lightgbm', 'torch', 'numba', 'scipy'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split() == []
    )
