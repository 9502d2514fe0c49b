import json

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

from pavesearch.errors import InputError
from pavesearch.models import Estimator, create_model
from pavesearch.search.space import Choice, Float, Int
from tests.models.problems import blobs, fit, frozen

FOLD = blobs(gap=2)
PLUGIN = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from pavesearch.models import Estimator, Model
from pavesearch.models.svm import Svm
from pavesearch.search.space import Int

class Constant(ClassifierMixin, BaseEstimator):
    def __init__(self, answer=0):
        self.answer = answer
    def fit(self, x, y):
        return self
    def predict(self, x):
        return np.full(len(x), self.answer + 0)

class Mine(Svm):
    name = "mine"

class Unfinished(Model):
    name = "unfinished"

wrapped, bare, ready = Estimator(Constant(), {"answer": Int(0, 2)}), Constant(), Mine(C=3)
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "own.py").write_text(PLUGIN)
    return tmp_path / "own.py"


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (KNeighborsClassifier(4), 3),
        (RidgeClassifier(), 2),
        (SVC(), 4),
        (SVC(decision_function_shape="ovo"), 4),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.9), 2),
    ],
)
def test_the_best_score_is_the_estimators_own_prediction(estimator, classes):
    fold = blobs(classes=classes, gap=1)
    scores = fit(Estimator(estimator, {}), fold).scores(fold.x)
    assert not hasattr(estimator, "n_features_in_")
    oracle = make_pipeline(StandardScaler(), estimator).fit(fold.x[fold.train], fold.y[fold.train])
    np.testing.assert_array_equal(scores.argmax(axis=1), oracle.predict(fold.x))
    np.testing.assert_allclose(scores.sum(axis=1), 1)


def test_a_pipeline_may_write_to_its_input_and_is_seeded_throughout():
    pipeline = make_pipeline(
        StandardScaler(copy=False), PCA(3, random_state=5), RandomForestClassifier(3, n_jobs=-1)
    )
    model = Estimator(pipeline, {"pca__n_components": Int(1, 4)}, scale=False)
    fitted = fit(model, frozen(FOLD, seed=7), pca__n_components=2)
    assert fitted.scores(FOLD.x).shape == (len(FOLD.x), 3)
    scaler, pca, forest = fitted.estimator
    assert (pca.n_components, pca.random_state, forest.random_state, forest.n_jobs) == (2, 5, 7, 1)
    np.testing.assert_allclose(scaler.mean_, FOLD.x[FOLD.train].mean(axis=0))
    assert model.name == "RandomForestClassifier"


def test_native_threads_are_limited_during_the_fit():
    class Watcher(ClassifierMixin, BaseEstimator):
        predict = None

        def fit(self, x, y):
            self.threads_ = {pool["num_threads"] for pool in threadpool_info()}

    with threadpool_limits(2):
        assert fit(Estimator(Watcher(), {}), FOLD).estimator.threads_ == {1}


def test_choices_of_objects_are_recorded_by_name():
    pipeline = Pipeline([("reduce", PCA()), ("net", MLPClassifier(max_iter=1))])
    space = {"reduce": Choice([PCA(2), "passthrough"]), "net__hidden_layer_sizes": Choice([(3,), (4, 5)])}
    model = Estimator(pipeline, space)
    assert list(model.space()["net__hidden_layer_sizes"].values) == ["(3,)", "(4, 5)"]
    candidate = json.loads(
        json.dumps({"reduce": model.space()["reduce"].values[0], "net__hidden_layer_sizes": "(4, 5)"})
    )
    assert [layer.shape for layer in fit(model, FOLD, **candidate).estimator[-1].coefs_] == [
        (2, 4),
        (4, 5),
        (5, 3),
    ]
    assert fit(model, FOLD, **json.loads(json.dumps(model.defaults))).estimator[-1].coefs_[0].shape == (
        6,
        100,
    )


def test_objects_with_the_same_name_stay_apart():
    near, far = (lambda distances, power=power: distances**power for power in (-1.0, 1.0))
    model = Estimator(KNeighborsClassifier(), {"weights": Choice([near, far])})
    assert [fit(model, FOLD, weights=name).estimator.weights for name in model.space()["weights"].values] == [
        near,
        far,
    ]


def test_the_version_follows_parameters_scaling_and_source(plugin):
    def version(c=1.0, **options):
        return Estimator(make_pipeline(PCA(), SVC(C=c)), {}, **options).version

    assert version() == version()
    assert len({version(), version(2.0), version(scale=False)}) == 3

    before = create_model(f"{plugin}:wrapped").version
    plugin.write_text(f"# an unrelated edit\n{PLUGIN}")
    assert create_model(f"{plugin}:wrapped").version == before
    plugin.write_text(PLUGIN.replace("+ 0", "* 1"))
    assert create_model(f"{plugin}:wrapped").version != before


def test_a_file_may_hold_an_estimator_a_model_or_a_model_class(plugin):
    fixed = create_model(f"{plugin}:wrapped:answer=2")
    assert (fixed.spec, fixed.space()) == ("Constant:answer=2", {})
    np.testing.assert_array_equal(fit(fixed, FOLD).scores(FOLD.x[:1]), [[0, 0, 1]])
    assert list(create_model(f"{plugin}:wrapped").space()) == ["answer"]
    assert create_model(f"{plugin}:Mine:C=2").spec == "mine:C=2"
    assert create_model(f"{plugin}:ready").spec == "mine:C=3"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bare", "Wrap"),
        ("ready:C=1", "no settings"),
        ("Unfinished", "defaults, domains, fit"),
        ("wrapped:anser=1", "'answer'"),
    ],
)
def test_a_file_that_holds_something_else_is_refused(plugin, name, message):
    with pytest.raises(InputError, match=message):
        create_model(f"{plugin}:{name}")


@pytest.mark.parametrize(
    ("estimator", "space", "message"),
    [
        (SVC, {}, "brackets"),
        (PCA(), {}, "not a scikit-learn classifier"),
        (LinearRegression(), {}, "does not predict classes"),
        (SVC(), {"gama": Float(0, 1)}, "Did you mean 'gamma'"),
        (SVC(), {"C": (1, 10)}, "Float, Int or Choice"),
    ],
)
def test_mistakes_are_named_at_once(estimator, space, message):
    with pytest.raises(InputError, match=message):
        Estimator(estimator, space)


def test_the_manuals_example_runs(tmp_path, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "models.md").read_text(encoding="utf-8")
    (tmp_path / "mine.py").write_text(manual.split("```python")[1].split("```")[0])
    model = create_model(f"{tmp_path}/mine.py:neighbours:knn__weights=distance")
    assert fit(model, FOLD, reduce="PCA(n_components=5)").estimator[-1].n_features_in_ == 5
