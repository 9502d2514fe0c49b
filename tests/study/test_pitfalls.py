"""Faults that users of other search tools have reported, through whole studies."""

import json
import random
import time
from pathlib import Path

import numpy as np
import pytest
import ray
from pandas.testing import assert_frame_equal

from pavesearch import Arm, Choice, Estimator, Int, Stage, StudyError, StudyResult
from pavesearch.cluster import batch_engine
from pavesearch.models import Fold, create_model
from pavesearch.models.svm import Svm
from pavesearch.records.folder import StudyFolder
from tests.support import Probe, blobs, read_trials

QUICK = {"folds": 2, "cpus": 1}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """Drawing it would take longer than these studies do."""
    monkeypatch.setattr("pavesearch.report.write_report", lambda folder, figures: folder)


class Typed(Probe):
    defaults = {**Probe.defaults, "depth": 2, "kind": "a"}
    domains = {"depth": Int(2, 5), "kind": Choice(["a", "b", None])}

    def fit(self, fold, params):
        with Path(params["log"]).open("a") as log:
            print(repr((params["depth"], params["kind"])), file=log)
        return super().fit(fold, params | {"log": None})


class Dawdler(Probe):
    def fit(self, fold, params):
        time.sleep(random.SystemRandom().uniform(0, 0.01))
        return super().fit(fold, params)


class Greedy(Probe):
    def fit(self, fold, params):
        np.empty(2**60 if params["stretch"] > 5 else 1, np.uint8)
        return super().fit(fold, params)


class Unfittable(Svm):
    def prepare(self, fold):
        raise TimeoutError("this would take hours")


def test_trained_logged_and_exported_values_are_the_same_and_typed(run_study, tmp_path):
    study = run_study(blobs(), models=Typed(log=str(tmp_path / "fits")), searchers="woa", budget=20, **QUICK)
    logged, exported = (
        {repr((params["depth"], params["kind"])) for params in map(json.loads, table["params"])}
        for table in (read_trials(study.path), study.results)
    )
    assert exported <= logged == set((tmp_path / "fits").read_text().splitlines())
    assert logged <= {repr((depth, kind)) for depth in range(2, 6) for kind in ("a", "b", None)}


def test_repeats_differ_and_a_feature_search_is_the_same_on_four_workers_that_dawdle(run_study):
    settings = {"models": Dawdler(), "searchers": "woa", "select": "sigmoid", "repeats": 5, "budget": 6}
    one, four = (run_study(blobs(columns=12), **settings, folds=2, cpus=cpus) for cpus in (1, 4))
    assert_frame_equal(read_trials(one.path), read_trials(four.path), check_exact=True)
    searched = one.trials[one.trials["arm"].str.endswith("selected")]
    assert searched.groupby("repeat")["params"].first().nunique() == 5


def test_cheap_fits_share_tasks_and_a_long_search_of_wide_masks_leaves_a_small_folder(run_study, monkeypatch):
    tasks, pack = [], batch_engine.pack
    monkeypatch.setattr(batch_engine, "pack", lambda units: tasks.append(len(units)) or pack(units))
    settings = {"searchers": "random:population=50", "select": "threshold", "budget": 100}
    study = run_study(blobs(rows=30, columns=500), models="svm", **settings, **QUICK)
    assert len(tasks) < sum(tasks) / 2

    files = [path for path in study.path.rglob("*") if path.is_file()]
    assert len(files) < 30 and max(len(path.name) for path in files) < 80
    assert [path.name for path in files if path.suffix == ".safetensors"] == ["model.safetensors"]
    assert sum(path.stat().st_size for path in files) < 1_000_000


def test_running_out_of_memory_fails_that_trial_alone(run_study):
    stage = Stage(Greedy(), "grid", space={"stretch": Choice([9, 1, 2])})
    trials = run_study(blobs(), arms=[Arm("a", [stage])], **QUICK).trials
    assert trials["status"].tolist() == ["failed", "ok", "ok"]
    assert "MemoryError" in trials["error"][0]


def test_machines_predict_after_passing_through_ray_and_may_scale_a_shared_matrix_in_place(cluster):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    original, labels = blobs().iloc[:, :-1].to_numpy(copy=True), np.arange(120) % 3
    shared = ray.get(ray.put(original))
    assert not shared.flags.writeable
    in_place = Estimator(make_pipeline(StandardScaler(copy=False), SVC()), {}, scale=False)
    for model in (create_model("svm"), in_place):
        fitted = model.fit(Fold(shared, labels, np.arange(120), np.arange(0), 3, 0), model.complete({}))
        assert np.array_equal(ray.get(ray.put(fitted)).scores(shared), fitted.scores(original))
    assert np.array_equal(shared, original)


def test_a_rare_class_is_found_and_a_reader_needs_no_lock_to_see_it(run_study):
    table = blobs(rows=400, classes=1).assign(label=["crack"] * 20 + ["sound"] * 380)
    table.loc[:19, "x0"] += 2.5
    study = run_study(table, models="svm", searchers="none", **QUICK)
    assert study.classes.set_index("class")["recall"].min() > 0.5
    with StudyFolder(study.path).writing():
        assert StudyResult(study.path).trials["status"].tolist() == ["ok"]


def test_a_kernel_machine_warns_of_many_rows_before_any_fit_ends(run_study, capsys):
    with pytest.raises(StudyError, match="hours"):
        table = blobs(rows=30_000, columns=1)
        run_study(table, models=Unfittable(), searchers="none", quiet=False, **QUICK)
    assert "square of the rows, and it trains on 21,000" in " ".join(capsys.readouterr().out.split())
