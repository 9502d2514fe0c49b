import lightgbm
import numpy as np
import pytest

from pavesearch.models import create_model
from tests.models.problems import blobs, fit, frozen, predictions

PUBLISHED = "lightgbm:num_leaves=21,num_iterations=100,max_depth=6,learning_rate=0.1,lambda_l1=1,lambda_l2=1"
FOLD = blobs(rows=400, gap=2, shares=[0.6, 0.3, 0.1])


@pytest.mark.parametrize("balanced", [False, True])
def test_agrees_with_the_scikit_learn_wrapper(balanced):
    oracle = lightgbm.LGBMClassifier(
        num_leaves=21,
        max_depth=6,
        reg_alpha=1,
        reg_lambda=1,
        class_weight="balanced" if balanced else None,
        n_jobs=1,
        verbose=-1,
    ).fit(FOLD.x[FOLD.train], FOLD.y[FOLD.train])
    ours = fit(PUBLISHED, FOLD, balanced=balanced).scores(FOLD.x)
    np.testing.assert_allclose(ours, oracle.predict_proba(FOLD.x), atol=1e-6)


def test_bins_are_built_once_and_carry_nothing_between_candidates(monkeypatch):
    model = create_model("lightgbm:num_iterations=15")
    changes = [
        {"min_data_in_leaf": 50, "extra_trees": True},
        {"min_data_in_leaf": 2},
        {"bagging_fraction": 0.4},
        {},
    ]
    candidates = [model.complete(each) for each in [*changes, {"max_bin": 4}]]
    expected = [predictions(model.fit(FOLD, params), FOLD) for params in candidates]
    assert len({each.tobytes() for each in expected}) == len(candidates)

    built, original = [], lightgbm.Dataset.__init__
    monkeypatch.setattr(lightgbm.Dataset, "__init__", lambda *a, **k: built.append(original(*a, **k)))
    prepared = model.prepare(FOLD)
    np.testing.assert_array_equal([model.validate(prepared, each).predicted for each in candidates], expected)
    assert len(built) == 2


def test_the_folds_seed_drives_the_random_choices():
    spec = "lightgbm:num_iterations=5,extra_trees=true"
    assert not np.allclose(fit(spec, FOLD).scores(FOLD.x), fit(spec, frozen(FOLD, seed=1)).scores(FOLD.x))
