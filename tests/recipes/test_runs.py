"""Each recipe, shrunk, through its script in experiments/."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pytest
from safetensors.torch import save_file

from pavesearch import Study, StudyResult, load
from pavesearch.cluster.connect import connected
from pavesearch.records.folder import StudyFolder

EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture(scope="module", autouse=True)
def cluster():
    # One worker, so that torch is imported once.
    with connected("local", cpus=1):
        yield


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    """Runs a lone copy of the script, as `ray submit` does."""

    def run(name, data, flags):
        script, out = shutil.copy(EXPERIMENTS / f"{name}.py", tmp_path), tmp_path / "study"
        small = ["--repeats", "1", "--folds", "2", "--test-size", "0.3", "--engine", "batch"]
        monkeypatch.setattr(sys, "argv", [script, str(data), *small, "--out", str(out), *flags.split()])
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(script, run_name="__main__")
        assert ended.value.code == 0
        study = StudyResult(out)
        assert StudyFolder(out).read_study().about.recipe == name.replace("_", "-")
        assert "failed" not in set(study.trials["status"])
        return study

    return run


def test_sealed_cracks(run_script, images):
    results = run_script("sealed_cracks", images, "--budget 40 --models svm,forest,mlp,cnn:epochs=1").results
    assert dict(zip(results["arm"], results["evaluations"], strict=True)) == {
        "svm": 40,
        "forest": 1,
        "mlp": 1,
        "cnn": 1,
    }
    assert (results["accuracy"][:3] > 0.3).all()  # chance is 0.2


def test_crack_patterns(run_script, images):
    study = run_script("crack_patterns", images, "--budget 9 --models lightgbm,mlp,svm,cnn:epochs=2")
    assert study.results["evaluations"].tolist() == [1, 1, 9, 1]
    assert json.loads(study.results["params"][0])["num_leaves"] == 21


def test_scattering_tries_every_hidden_size(run_script, images):
    trials = run_script("scattering", images, "").trials
    assert [json.loads(params)["units"] for params in trials["params"]] == list(range(1, 21))


def test_deep_features_trains_one_network_for_all_arms(run_script, images, tmp_path):
    import timm

    weights, cache = tmp_path / "weights.safetensors", tmp_path / "cache"
    save_file(timm.create_model("resnet18", num_classes=0).state_dict(), weights)
    network = f"resnet18:frozen=true,epochs=2,batch_size=16,weights={weights}"
    flags = f"--budget 4 --features pixels:size=32 --models {network},forest:trees=5 --cache {cache}"
    study = run_script("deep_features", images, flags)

    # A shared trial carries the seconds of its only fit.
    grids = study.trials.query("stage == 0").groupby("index")["seconds"]
    assert grids.size().tolist() == [6] * 3
    assert grids.nunique().tolist() == [1] * 3
    _, plain, sigmoid, sigmoid_control, threshold, threshold_control = study.results["feature_count"]
    assert sigmoid == sigmoid_control < plain == 512
    assert threshold == threshold_control < plain


def test_ridgelet_reads_the_original_layout_of_sdnet2018(run_script, images, tmp_path):
    folders = {"longitudinal": "D/CD", "transverse": "P/CP", "non-crack": "D/UD", "diagonal": "P/UP"}
    for name, folder in folders.items():
        shutil.copytree(images / name, tmp_path / "SDNET2018" / folder)
    models = "ridgelet:population=10,generations=3,epochs=2,cnn:epochs=1,width=4"
    study = run_script("ridgelet", tmp_path / "SDNET2018", f"--models {models}")
    assert set(study.classes["class"]) == {"crack", "non-crack"}
    curves = {run.arm: set(run.curves) for run in StudyFolder(study.path).read_runs()}
    assert len(curves) == 9
    assert curves["aheo"] == curves["heoa"] == {"fitness"}
    assert curves["hybrid"] == curves["adam"] | {"fitness"} != curves["adam"]


def test_best_saves_an_ensemble_with_thresholds(images, tmp_path):
    small = {"budget": 2, "repeats": 1, "folds": 2, "gpus": 0}
    result = Study(images, recipe="best", features="patterns", **small, out=tmp_path).run(quiet=True)
    assert set(result.trials["model"]) == {"kernel-ridge", "svm", "logistic", "blend"}
    assert result.results["accuracy"].item() > 0.4  # twice chance; there are only 40 training images
    model = load(tmp_path)
    assert model.pipeline.members and sum(model.card.thresholds) == pytest.approx(1)
