import json

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.tree import DecisionTreeClassifier

from pavesearch import InputError, Study
from pavesearch.models import MODELS, Estimator, create_model
from pavesearch.search import SEARCHERS, Int, Search, Space
from tests.models import problems
from tests.support import Probe, blobs, forget_after, read_trials


def first_generation(data, **settings):
    return Study(data, searchers="auto", **settings).plan.arms[0].stages[0].search(4, seed=0).ask()


def test_auto_races_and_is_the_same_on_any_cpus_and_after_an_interruption(run_study, tmp_path):
    settings = {"models": Probe(fault="raise", fault_above=6), "searchers": "auto", "budget": 40}
    whole = read_trials(run_study(blobs(), **settings, cpus=1, out=tmp_path / "out").path)
    assert set(whole["status"]) == {"ok", "stopped", "failed"}
    forget_after(tmp_path / "out", 22)
    assert_frame_equal(read_trials(run_study(blobs(), **settings, out=tmp_path / "out").path), whole)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "any" and MODELS.load(name).starts])
def test_a_models_starts_lie_in_its_space_cheap_first(name):
    model = create_model(name)
    asked = first_generation(blobs(), models=name)
    assert asked[: len(model.starts)] == [pytest.approx(start) for start in model.starts]
    costs = [model.cost(model.complete(start)) for start in model.starts]
    assert costs == sorted(costs) and costs[0] > 0


def test_an_estimator_starts_from_its_own_settings():
    model = Estimator(DecisionTreeClassifier(max_depth=3), {"max_depth": Int(1, 30)})
    assert first_generation(blobs(), models=model)[0] == {"max_depth": 3}


def test_starts_keep_the_arms_feature_settings(images):
    asked = first_generation(images, features="patterns", search_features=True)
    assert {params["features.distance"] for params in asked[:6]} == {1}  # mid-range would be 2


@pytest.mark.parametrize("searcher", [name for name in SEARCHERS if name != "none"])
def test_every_searcher_proposes_only_the_chosen_familys_parameters(searcher):
    model = create_model("any:families=svm/mlp,svm.C=3")
    for params in Search(searcher, model.space(), budget=12, seed=0).ask():
        family = params.pop("family")
        assert set(params) == {f"{family}.{name}" for name in model.members[family].space()} - {"svm.C"}


def test_a_family_predicts_as_it_does_alone_and_is_prepared_once_when_first_needed():
    model, fold = create_model("any:families=logistic/svm,svm.C=0.2"), problems.blobs(gap=1)
    prepared, alone = model.prepare(fold), create_model("svm:C=0.2")
    predicted = model.validate(prepared, model.complete({"family": "svm", "svm.relative_gamma": 5})).predicted
    expected = alone.validate(alone.prepare(fold), alone.complete({"relative_gamma": 5})).predicted
    np.testing.assert_array_equal(predicted, expected)
    assert list(prepared._prepared) == ["svm"] and prepared["svm"] is prepared["svm"]
    assert prepared.nbytes >= prepared["svm"].nbytes


def test_a_study_chooses_the_family_that_suits(run_study):
    table = blobs(rows=150, columns=2, classes=1)
    rings = np.hypot(table["x0"] - table["x0"].mean(), table["x1"] - table["x1"].mean()) > 1.2
    models = "any:families=mlp/svm,mlp.epochs=1"
    study = run_study(table.assign(label=rings), models=models, searchers="auto", cpus=1)
    assert {json.loads(params)["family"] for params in study.trials["params"]} == {"mlp", "svm"}
    assert json.loads(study.results["params"][0])["family"] == "svm"


def test_a_fixed_family_leaves_its_own_space_and_a_spec_makes_the_same_model():
    model = create_model("any:family=svm,families=mlp/svm")
    assert list(Space(model.space())) == ["svm.C", "svm.relative_gamma"]
    assert create_model(model.spec).space() == model.space()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("any:families=svm/cnn", "'cnn'"),
        ("any:families=any", "'any'"),
        ("any:families=svm,family=mlp", "'mlp'"),
        ("any:families=svm,mlp.units=3", "mlp.units"),
        ("any:C=3", "'C'"),
    ],
)
def test_a_wrong_family_or_parameter_is_named(spec, message):
    with pytest.raises(InputError, match=message):
        create_model(spec)
