import json
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pavesearch import Arm, Choice, InputError, Stage, StudyError
from pavesearch.records.folder import StudyFolder
from tests.support import PROBE, Probe, blobs, forget_after, read_fits, read_trials, untimed


def test_the_seed_alone_decides_the_trials(run_study):
    settings = {"models": "svm", "searchers": "ssa,woa,aheo,optuna", "budget": 12}
    one_cpu = run_study(blobs(), **settings, cpus=1)
    assert one_cpu.trials.groupby("arm").size().tolist() == [12] * 4
    assert one_cpu.trials["score"].nunique() > 5
    for venue in ({"cpus": 2}, {"engine": "tune"}):
        other = run_study(blobs(), **settings, **venue)
        assert_frame_equal(read_trials(other.path), read_trials(one_cpu.path), check_exact=True)
        assert_frame_equal(untimed(other.results), untimed(one_cpu.results), check_exact=True)
    assert not untimed(run_study(blobs(), **settings, seed=1).trials).equals(untimed(one_cpu.trials))


def test_the_tables_agree_with_each_other(run_study):
    study = run_study(blobs(), models=PROBE, searchers="ssa,random", repeats=2)
    header = (study.path / "results.csv").read_text().partition("\n")[0]
    assert header.startswith(
        "arm,features,model,searcher,repeat,evaluations,cv_score,accuracy,balanced_accuracy,macro_f1,kappa,"
        "seconds,params"
    )
    best = study.trials.loc[study.trials.groupby(["arm", "repeat"])["score"].idxmax()]
    joined = study.results.merge(best, on=["arm", "repeat"])
    assert len(joined) == 4
    assert joined["cv_score"].equals(joined["score"])
    assert joined["params_x"].equals(joined["params_y"])

    folder = StudyFolder(study.path)
    for run in study.results.itertuples():
        predictions = folder.read_predictions(run.arm, run.repeat)
        assert predictions.rows.tolist() == (folder.read_splits()[run.repeat] == -1).nonzero()[0].tolist()
        right = predictions.scores.argmax(axis=1) == folder.read_rows()["labels"][predictions.rows]
        assert right.mean() == pytest.approx(run.accuracy)


def test_a_repeated_candidate_is_not_fitted_again_even_by_another_arm(run_study, tmp_path):
    model, space = Probe(log=str(tmp_path / "fits")), {"stretch": Choice([0.5, 1.0, 2.0])}
    arms = [Arm(name, [Stage(model, name, space=space)]) for name in ("random", "ssa")]
    study = run_study(blobs(), arms=arms, budget=50)
    fits = read_fits(tmp_path / "fits")
    assert len(fits[fits["valid"] > 0]) == 3 * 3
    assert study.trials["repeated"].any()
    assert study.results.set_index("arm").loc["random", "distinct"] == 3
    assert study.results.set_index("arm").loc["random", "evaluations"] < 50


@pytest.mark.parametrize(
    ("fault", "engine", "cause"),
    [
        ("raise", "batch", "ArithmeticError: too stretched"),
        ("raise", "tune", "ArithmeticError: too stretched"),
        ("nan", "batch", "NaN"),
    ],
)
def test_a_failed_trial_is_recorded_and_the_search_goes_on(run_study, fault, engine, cause):
    study = run_study(
        blobs(), models=Probe(fault=fault, fault_above=1), searchers="random", budget=16, engine=engine
    )
    stretch = study.trials["params"].map(lambda params: json.loads(params)["stretch"])
    failed = study.trials[stretch > 1]
    assert len(study.trials) == 16
    assert 0 < len(failed) < 16
    assert (failed["status"] == "failed").all()
    assert failed["score"].isna().all()
    assert failed["error"].str.contains(cause).all()
    assert (study.trials.loc[stretch <= 1, "status"] == "ok").all()
    assert json.loads(study.results["params"][0])["stretch"] <= 1


def test_an_arm_whose_trials_all_fail_says_why_and_spares_the_others(run_study, tmp_path):
    with pytest.raises(StudyError, match="all 8 trials failed: ArithmeticError: too stretched"):
        run_study(blobs(), models=[Probe(fault="raise"), "svm"], searchers="ssa", out=tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/results.csv")["arm"].tolist() == ["svm/ssa"]
    assert StudyFolder(tmp_path / "out").read_state().status == "failed"


def test_a_lone_run_keeps_all_its_tune_workers_in_every_generation(run_study, tmp_path):
    model = Probe(sleep=0.15, log=str(tmp_path / "fits"))
    study = run_study(
        blobs(), models=model, searchers="random:population=6", budget=48, folds=2, cpus=3, engine="tune"
    )
    trials = study.trials.assign(stretch=study.trials["params"].map(lambda text: json.loads(text)["stretch"]))
    fits = read_fits(tmp_path / "fits").merge(trials, on="stretch")
    assert fits.groupby("generation")["pid"].nunique().tolist() == [3] * 8
    assert fits["pid"].nunique() == 3


def test_resuming_fits_only_what_the_journal_lacks(run_study, tmp_path):
    log = tmp_path / "fits"
    settings = {"models": Probe(log=str(log)), "searchers": "optuna", "budget": 20, "out": tmp_path / "out"}
    whole = read_trials(run_study(blobs(), **settings).path)
    forget_after(tmp_path / "out", keep=13)
    log.unlink()
    assert_frame_equal(read_trials(run_study(blobs(), **settings).path), whole)
    assert len(read_fits(log)) == 7 * 3 + 1


def test_a_journal_that_the_searcher_no_longer_matches_stops_that_run(run_study, tmp_path):
    settings = {"models": PROBE, "searchers": "ssa", "out": tmp_path / "out"}
    run_study(blobs(), **settings)
    forget_after(tmp_path / "out", keep=5)
    journal = tmp_path / "out/journal.jsonl"
    journal.write_text(journal.read_text().replace('"stretch":', '"stretch":1', 1).replace(":10.", ":11."))
    with pytest.raises(StudyError, match="cannot resume"):
        run_study(blobs(), **settings)
    assert len(read_trials(tmp_path / "out")) >= 5


def test_more_repeats_and_arms_add_only_what_is_missing(run_study, tmp_path):
    grown = {"models": PROBE, "out": tmp_path / "grown"}
    first = run_study(blobs(), **grown, searchers="ssa").trials
    second = run_study(blobs(), **grown, searchers="ssa,woa", repeats=2).trials
    at_once = run_study(blobs(), models=PROBE, searchers="ssa,woa", repeats=2).trials
    assert_frame_equal(untimed(second), untimed(at_once))
    assert_frame_equal(second[:8], first)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"budget": 9}, "budget"),
        ({"seed": 1}, "seed"),
        ({"metric": "kappa"}, "metric"),
        ({"data": blobs(seed=1)}, "data"),
    ],
)
def test_any_other_change_is_refused_by_name(run_study, tmp_path, change, field):
    settings = {"data": blobs(), "models": PROBE, "searchers": "none,ssa", "out": tmp_path / "out"}
    run_study(**settings)
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}
    with pytest.raises(InputError, match=field):
        run_study(**settings | change)
    assert {path: Path(path).read_bytes() for path in before} == before


def test_a_gpu_that_no_node_has_is_refused(run_study, tmp_path):
    import ray

    if ray.cluster_resources().get("GPU"):
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match=r"0\.5 GPU, but the nodes have at most 4 CPU and 0 GPU"):
        run_study(blobs(), models=PROBE, gpus=0.5, out=tmp_path / "out")
    assert not (tmp_path / "out/study.json").exists()
