"""Ensembles and decision thresholds, from the search to the saved model."""

import numpy as np
import pandas as pd
import pytest

import pavesearch
from pavesearch import Arm, InputError, Stage, Study
from pavesearch.metrics import per_class_metrics
from pavesearch.records import TEST
from pavesearch.records.folder import StudyFolder
from tests.support import Probe, blobs, forget_after, read_fits, untimed

USELESS = Stage("svm:C=0.001,gamma=1000")


def rare_cracks(rows=1500):
    random = np.random.default_rng(0)
    cracked = random.random(rows) < 0.1
    x = random.normal(size=(rows, 2)) + 1.3 * cracked[:, None]
    return pd.DataFrame(x, columns=["a", "b"]).assign(label=np.where(cracked, "crack", "sound"))


def test_an_ensemble_drops_a_useless_member_and_test_labels_choose_nothing(run_study, tmp_path):
    members = [USELESS, Stage("logistic", "random", budget=3), Stage("forest:trees=20")]
    arms = [Arm("all", members, ensemble=True, threshold="f1"), Arm("useless", [USELESS])]
    table = blobs(300)
    result = run_study(table, arms=arms)
    folder = StudyFolder(result.path)
    run = next(run for run in folder.read_runs() if run.arm == "all")
    weights = run.stages[-1].params["weights"]
    assert weights[0] == 0 < weights[1]
    accuracy = result.results.set_index("arm")["accuracy"]
    assert accuracy["all"] > 0.7 > accuracy["useless"]
    assert "Members of the ensemble" in (result.path / "report.html").read_text()

    model = pavesearch.load(result.path)
    assert len(model.pipeline.members) == np.count_nonzero(weights)
    assert model.card.thresholds == model.pipeline.thresholds == run.thresholds
    assert (model.predict(table)["label"] == table["label"]).mean() > 0.7

    # Other features in the test rows change the test score, and no choice.
    tested = folder.read_splits()[0] == TEST
    table.loc[tested, ["x0", "x1", "x2", "x3"]] *= -1
    other = StudyFolder(run_study(table, arms=arms[:1]).path)
    assert np.array_equal(other.read_splits(), folder.read_splits())
    (again,) = other.read_runs()
    assert (again.stages, again.thresholds) == (run.stages, run.thresholds)
    assert again.confusion != run.confusion


def test_a_fixed_member_is_fitted_once_per_fold_and_not_again_on_resuming(run_study, tmp_path):
    log, out = tmp_path / "fits.csv", tmp_path / "study"
    arms = [Arm("both", [Stage(Probe(log=str(log))), Stage("svm", "random")], ensemble=True)]
    first = run_study(blobs(), arms=arms, out=out)
    results, trials = untimed(first.results), untimed(first.trials)
    assert (read_fits(log)["valid"] > 0).sum() == 3
    forget_after(out, 4)
    resumed = run_study(blobs(), arms=arms, out=out)
    assert (read_fits(log)["valid"] > 0).sum() == 3
    pd.testing.assert_frame_equal(untimed(resumed.results), results)
    pd.testing.assert_frame_equal(untimed(resumed.trials), trials)


def test_members_read_their_own_features_also_when_saved(run_study, images):
    network = Stage("cnn:epochs=1,width=4,depth=2", features="pixels:size=16")
    members = [Stage("svm"), Stage("logistic", features="patterns+lbp"), network]
    result = run_study(images, arms=[Arm("mixed", members, "patterns", ensemble=True)], engine="batch")
    folder = StudyFolder(result.path)
    (path,) = (result.path / "runs").glob("*.json")
    (run,) = folder.read_runs()
    run.stages[-1].params["weights"] = [1.0, 0.5, 0.25]
    path.write_text(run.model_dump_json())
    # Another command, which has only the folder to rebuild the arm from.
    run_study(images, features="patterns", searchers="none", keep="mixed", engine="batch", out=result.path)

    model, encoded = pavesearch.load(result.path), [path.read_bytes() for path in images.glob("*/*")]
    sources = [model.features, *model.other_features]
    assert [each.spec for each in sources] == ["patterns", "patterns+lbp", "pixels:size=16"]
    product = np.exp(run.stages[-1].params["biases"])
    for member, features, weight in zip(model.pipeline.members, sources, [1, 0.5, 0.25], strict=True):
        product = product * member.step.scores(features.extract(encoded)).clip(min=1e-6) ** weight
    np.testing.assert_allclose(model.judge_files(encoded).scores, product / product.sum(axis=1)[:, None])


def test_thresholds_give_the_recall_asked_for_or_a_better_f1(run_study):
    goals = {"plain": None, "f1": "f1", "recall": "recall=0.95"}
    arms = [Arm(name, [Stage("logistic")], threshold=goal) for name, goal in goals.items()]
    result = run_study(table := rare_cracks(), arms=arms, repeats=2)
    validated = result.results.groupby("arm")["cv_score"].mean()
    assert validated["f1"] > validated["plain"] > validated["recall"]
    assert pavesearch.load(result.path).card.arm == "f1"
    run_study(table, arms=arms[-1:], repeats=2, out=result.path)  # asking for the recall alone saves that arm
    runs = StudyFolder(result.path).read_runs()
    crack = {
        name: pd.DataFrame(per_class_metrics(sum(np.array(r.confusion) for r in runs if r.arm == name))).loc[
            0
        ]
        for name in goals
    }
    assert crack["f1"]["f1"] > crack["plain"]["f1"] + 0.05
    assert crack["plain"]["recall"] < 0.9 < crack["recall"]["recall"] < 1
    model = pavesearch.load(result.path)
    assert "tuned for a recall of 0.95 in the class crack" in str(model)
    assert (model.predict(table[table["label"] == "crack"])["label"] == "crack").mean() > 0.9


@pytest.mark.parametrize(
    ("threshold", "message"),
    [("0.5", "must be f1"), ("recall=90", "up to 1"), ("recall=0.9,class=crak", "mean 'crack'")],
)
def test_a_threshold_that_makes_no_sense_is_refused(threshold, message):
    with pytest.raises(InputError, match=message):
        Study(rare_cracks(200), threshold=threshold)
