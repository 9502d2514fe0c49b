"""What a study saves. These are the only tests here that start Ray."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import pavesearch
from pavesearch import Arm, Estimator, InputError, Selection, Stage, Study, StudyResult
from pavesearch.cluster.connect import connected
from pavesearch.features.cache import RowCache
from pavesearch.records.folder import StudyFolder
from pavesearch.search import Mask
from pavesearch.study.conduct import conduct
from pavesearch.study.display import make_console
from tests.predict.saving import fit
from tests.support import blobs

WITHOUT_RAY = """
import sys, pavesearch
_, data, out = sys.argv
pavesearch.load(out).predict(data)
assert "ray" not in sys.modules
"""


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with connected("local", cpus=1):
        yield


def run(data, out, quiet=True, **settings):
    """As `Study.run`, less the report."""
    study = Study(data, **{"budget": 4, "repeats": 2, "folds": 3} | settings, out=out)
    with study.folder.writing():
        console = make_console(quiet=quiet)
        conduct(study.plan, study.folder, study.venue, console, recipe=None, keep=settings.get("keep"))
    return StudyResult(study.folder.path)


def test_the_best_arm_in_cross_validation_is_fitted_on_all_rows(tmp_path):
    table, out = blobs(), tmp_path / "study"
    table.to_csv(data := tmp_path / "table.csv", index=False)
    file, x, labels = out / "model.safetensors", table.iloc[:, :4].to_numpy(), np.arange(120) % 3
    poor = "svm:C=0.001,gamma=1000"
    run(data, out, models=poor, searchers="none")
    result = run(data, out, models="svm", searchers="random")
    assert (len(result.results), len(result.trials)) == (4, 2 + 8)

    model, runs = pavesearch.load(out), [r for r in StudyFolder(out).read_runs() if r.arm == "svm/random"]
    params = max(runs, key=lambda each: each.stages[0].cv_score).stages[0].params
    expected = fit("svm:C={C},relative_gamma={relative_gamma}".format(**params), x, labels)
    np.testing.assert_allclose(model.pipeline.scores(x), expected.scores(x), atol=1e-9)
    confusion = np.sum([each.confusion for each in runs], axis=0)
    assert model.card.evidence.recall == pytest.approx(confusion.diagonal() / confusion.sum(axis=1))
    assert "Test recall" in str(model)

    best = file.read_bytes()
    run(data, out, models="svm", searchers="random", keep=f"{poor}/none")
    assert pavesearch.load(out).card.arm == f"{poor}/none"
    with pytest.raises(InputError, match="Unknown arm to keep"):
        run(data, out, models="svm", searchers="random", keep="svm")

    # A test score changes nothing, and an earlier command's arm can still be fitted.
    for path in (out / "runs").glob("svm-C*.json"):
        stored = type(runs[0]).model_validate_json(path.read_bytes())
        path.write_text(
            stored.model_copy(update={"confusion": np.eye(3, dtype=int).tolist()}).model_dump_json(
                warnings=False
            )
        )
    run(data, out, models=poor, searchers="none")
    assert file.read_bytes() == best
    file.unlink()  # as if interrupted after the last run
    run(data, out, models="svm", searchers="random")
    assert file.read_bytes() == best
    subprocess.run([sys.executable, "-c", WITHOUT_RAY, data, out], check=True, capture_output=True)


def test_a_selection_earns_no_credit_for_dropping_columns_and_needs_only_its_own(tmp_path):
    table = blobs(columns=12)
    selecting = Arm("few", [Stage("svm", "random", select=Selection(weight=0.1, cap=1))])
    arms = [selecting, Arm("some", [Stage("svm:C=0.2")])]
    table.loc[::4, "label"] = table["label"].sample(30, random_state=0).to_numpy()
    scores = run(table, tmp_path, arms=arms).results.groupby("arm")["cv_score"].mean()
    assert scores["few"] > scores["some"]
    assert pavesearch.load(tmp_path).card.arm == "some"

    run(table, tmp_path, arms=arms, keep="few")
    model = pavesearch.load(tmp_path)
    (column,) = Mask.columns(model.card.stages[0]["params"]["mask"])
    assert model.card.columns == (f"x{column}",)
    assert len(model.predict(table[[f"x{column}"]])) == len(table)


def test_an_own_estimator_is_not_saved_and_fails_nothing(tmp_path, capsys):
    run(blobs(), tmp_path, quiet=False, models=[Estimator(GaussianNB(), {})], searchers="none", repeats=1)
    assert "Arm GaussianNB/none is not saved" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"holds no model\.safetensors"):
        pavesearch.load(tmp_path)


def test_a_mask_stays_with_the_network_whose_features_it_chose(images, tmp_path):
    network, cache = Stage("cnn:epochs=1,width=4,depth=3"), tmp_path / "cache"
    masked = [network, Stage("forest:trees=10", "random", select=Selection())]
    arms = [
        Arm("masked", masked, "pixels:size=32"),
        Arm("whole", [network, Stage("forest")], "pixels:size=32"),
    ]
    data, out = shutil.copytree(images, tmp_path / "images"), tmp_path / "study"
    study = Study(
        data, arms=arms, budget=2, repeats=1, folds=3, engine="batch", cache=cache, out=out, keep="masked"
    )
    study.run(quiet=True)
    (key,) = (path.name for path in cache.glob("features/*") if "network" not in path.name)
    searched_on, _ = RowCache(cache).read(key, [f"{row:032x}" for row in range(200)])
    alone = shutil.copy(out / "model.safetensors", tmp_path / "alone")
    run(data, out, arms=arms, budget=2, repeats=1, engine="batch", cache=cache, keep="whole")
    whole, encoded = pavesearch.load(out), [path.read_bytes() for path in study.plan.dataset.paths]
    for folder in (data, out, cache):
        shutil.rmtree(folder)

    model = pavesearch.load(alone)
    pictures, (first, second) = model.features.extract(encoded), model.pipeline.steps
    assert np.array_equal(first.fitted.embed(pictures), searched_on)
    assert np.array_equal(second.columns, Mask.columns(model.card.stages[1]["params"]["mask"]))
    assert np.array_equal(
        model.judge_files(encoded).scores, second.fitted.scores(searched_on[:, second.columns])
    )
    assert not np.allclose(whole.pipeline.steps[0].fitted.embed(pictures), searched_on)
    assert (whole.judge_files(encoded).scores.argmax(axis=1) == study.plan.dataset.labels).mean() > 0.95


def test_searched_feature_settings_are_saved_and_the_cluster_predicts_alike(images, tmp_path, command):
    stage = Stage("svm", "grid", space={}, feature_space={"sigma": pavesearch.Choice([1.0])})
    run(
        images,
        out := tmp_path / "study",
        arms=[Arm("one", [stage], "patterns:median=3", copies=1)],
        repeats=1,
    )
    assert pavesearch.load(out).features.changed == {"sigma": 1.0, "median": 3}
    command("predict", out, images, "--out", tmp_path / "here.csv")
    command("predict", out, images, "--out", tmp_path / "there.csv", "--address", "auto")
    here = pd.read_csv(tmp_path / "here.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "there.csv"), here)
    assert (here["label"] == here["path"].str.split("/").str[-2]).mean() > 0.8
