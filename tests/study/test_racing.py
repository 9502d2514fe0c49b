import json

import pytest
from pandas.testing import assert_frame_equal

from pavesearch import InputError, Study
from pavesearch.records.folder import StudyFolder
from tests.support import Probe, blobs, forget_after, read_fits, read_trials, untimed


def test_racing_stops_laggards_and_leaves_the_others_their_true_scores(run_study):
    data, settings = blobs(rows=300), {"models": "svm", "budget": 25, "folds": 5}
    full = run_study(data, **settings, searchers="grid").trials
    study = run_study(data, **settings, searchers="grid:race=true")
    finished = study.trials["status"] == "ok"
    assert set(study.trials["status"]) == {"ok", "stopped"}
    assert study.trials["params"].equals(full["params"])
    assert study.trials["score"][finished].equals(full["score"][finished])
    assert study.results["cv_score"][0] == study.trials["score"][finished].max()
    assert study.trials["score"][~finished].max() > study.results["cv_score"][0]  # on an easy first fold


def test_a_race_is_the_same_on_any_cpus_and_after_any_interruption(run_study, tmp_path):
    model = Probe(fault="raise", fault_above=6)
    settings = {"models": model, "searchers": "ssa:race=0.2,random:race=0.2", "budget": 20}
    whole = read_trials(run_study(blobs(), **settings, cpus=1, out=tmp_path / "out").path)
    assert set(whole["status"]) == {"ok", "stopped", "failed"}
    for keep in (3, 22):
        forget_after(tmp_path / "out", keep)
        assert_frame_equal(read_trials(run_study(blobs(), **settings, out=tmp_path / "out").path), whole)


class Trained(Probe):
    """Stands for a network: it logs its epochs in the place of `stretch`."""

    defaults = {**Probe.defaults, "epochs": 18}
    single_split = True

    def fit(self, fold, params):
        super().fit(fold, {**params, "stretch": params["epochs"]})
        return super().fit(fold, {**params, "log": None})


def test_halving_trains_only_the_best_for_the_full_epochs(run_study, tmp_path):
    model = Trained(log=str(tmp_path / "fits"))
    study = run_study(blobs(rows=3000), models=model, searchers="random:population=9,race=true", budget=9)
    fits = read_fits(tmp_path / "fits").query("valid > 0")
    assert fits["stretch"].value_counts().to_dict() == {2: 9, 6: 3, 18: 1}
    assert study.trials["status"].value_counts().to_dict() == {"stopped": 8, "ok": 1}
    assert "epochs" not in json.loads(study.results["params"][0])


def test_a_time_budget_gives_a_prefix_of_each_run(run_study):
    settings = {"models": Probe(), "searchers": "ssa:population=4,woa:population=4", "budget": 60}
    whole, cut = run_study(blobs(), **settings), run_study(blobs(), **settings, time_budget=1e-6)
    assert cut.results["evaluations"].tolist() == [4, 4]
    assert all(run.stages[0].out_of_time for run in StudyFolder(cut.path).read_runs())
    assert_frame_equal(untimed(cut.trials), untimed(whole.trials.query("index < 4")).reset_index(drop=True))


def test_a_race_margin_must_be_a_number():
    with pytest.raises(InputError, match="race must be"):
        Study(blobs(), searchers="ssa:race=fast")
