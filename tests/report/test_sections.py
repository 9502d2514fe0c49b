import numpy as np
import orjson
import pytest

from pavesearch.errors import InputError
from pavesearch.records.journal import read_journal
from pavesearch.report.blocks import Gallery, Note
from pavesearch.report.history import History
from pavesearch.report.sections import images, methods, model, search
from pavesearch.report.sections.convergence import best_so_far
from pavesearch.report.view import StudyView
from tests.report.studies import add_exhibits, write_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return StudyView(write_study(tmp_path_factory.mktemp("study"), select=True, error="out of memory").path)


def test_convergence_is_the_median_of_each_repeats_best_so_far(study):
    trials = [t for t in read_journal(study.folder.journal) if (t["arm"], t["stage"]) == ("ssa", 1)]
    curve = best_so_far(study.arms[0], "evaluations").set_index("evaluations")
    assert curve.index.tolist() == list(range(2, 31))  # the first trial failed
    for spent in (2, 9, 30):
        bests = [
            max(t["score"] or 0 for t in trials if t["repeat"] == r and t["index"] < spent) for r in range(5)
        ]
        assert curve.loc[spent].tolist() == pytest.approx(np.quantile(bests, [0.25, 0.5, 0.75]))
    by_time = best_so_far(study.arms[0], "seconds").iloc[-1]
    assert by_time["median"] == curve["median"].iloc[-1]
    longest = max(sum(t["seconds"] for t in trials if t["repeat"] == repeat) for repeat in range(5))
    assert by_time["seconds"] == pytest.approx(longest)


def test_a_run_under_way_does_not_drag_down_the_end_of_the_curve(tmp_path):
    arm = StudyView(write_study(tmp_path, finished=1).path).arms[0]
    assert best_so_far(arm, "evaluations")["lower"].iloc[-1] == arm.runs[0].stages[0].cv_score


def test_the_search_finds_the_one_parameter_that_matters_and_its_bound(study):
    searched = search.Search(study.arms[0], 0)
    assert searched.importances.index[0] == "C"
    assert searched.importances["C"] > 0.85 and searched.importances.iloc[1] < 0.03
    hints = [hint.text for hint in search.bound_hints(searched)]
    assert hints == [
        "ssa, stage 0: the best C sat on its upper bound, 1000, in 5 of 5 repeats. "
        "A better value may lie beyond it."
    ]


def test_positions_follow_the_scale_and_leave_inactive_parameters_out(study):
    candidates = [{"C": 10**0.5, "kernel": "linear", "depth": 1}, {"C": 1000, "kernel": "rbf", "gamma": 0.01}]
    positions = search.Search(study.arms[0], 0).positions(candidates)[["C", "kernel", "gamma", "depth"]]
    np.testing.assert_allclose(positions, [[0.5, 1, np.nan, 0], [1, 0, 0.5, np.nan]])


def test_failures_are_counted_by_cause(study):
    table = search.failures(study.arms[:1])[0]
    assert table.data[["Arm", "Trials", "Cause"]].to_numpy().tolist() == [["ssa", 50, "out of memory"]]


def test_selected_features_are_shares_of_repeats(study):
    shares = model.selected_features(study.arms[0])[0].data
    assert shares.to_numpy().tolist() == [["column 0", 1], ["column 1", 0.6], ["column 2", 0.2]]


def test_the_confusion_matrix_has_true_classes_down(study):
    cells = model.confusion(study.arms[1])[0].data.set_index(["true", "predicted"])
    assert cells.loc[("sound", "crack"), "rows"] == np.mean(
        [run.confusion[0][1] for run in study.arms[1].runs]
    )
    np.testing.assert_allclose(cells.groupby("true")["share"].sum(), 1)


def test_training_curves_come_from_the_best_trial_and_the_final_fit(study):
    trial, final = model.training_curves(study.arms[0])
    validation = trial.data.query("part == 'validation' and repeat == 4")
    assert validation["value"].tolist() == pytest.approx([1.1, 0.7, 0.68])
    assert set(final.data["quantity"]) == {"fitness"}


def test_the_methods_paragraph_follows_the_specification(study):
    text = methods.paragraph(study)[0].text
    for fact in (
        "300 images in 3 classes",
        "5 stratified splits",
        "20% of the rows",
        "4-fold",
        "0.9 × accuracy",
    ):
        assert fact in text
    assert "then selected columns for svm by the salp swarm algorithm within 30 evaluations" in text


def test_history_reads_new_lines_and_ignores_half_of_one(tmp_path):
    journal = write_study(tmp_path, repeats=1, budget=4).journal
    whole = journal.read_bytes()
    journal.write_bytes(whole[:-20])
    earlier = History(journal)
    assert len(earlier.trials) == 7
    journal.write_bytes(whole)
    later = History(journal, earlier)
    assert later.in_full(later.trials.index) == list(read_journal(journal))
    assert later.trials["score"].tolist() == [trial["score"] for trial in read_journal(journal)]

    journal.write_bytes(whole.split(b"\n", 1)[1])  # as when a user deletes a line
    assert History(journal, later).trials["index"].tolist() == [1, 2, 3, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("line", "message"), [(b"{broken", "Line 1 of"), (orjson.dumps({"arm": 5}), "damaged")]
)
def test_a_damaged_journal_is_named(tmp_path, line, message):
    (tmp_path / "journal").write_bytes(line + b"\n")
    with pytest.raises(InputError, match=message):
        History(tmp_path / "journal")


@pytest.mark.parametrize("spec", ["{}:f", "patterns+{}:f"])
def test_a_file_named_in_a_study_folder_is_never_run(tmp_path, spec):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\ndef f(image): return [1]\n")
    features = spec.format(tmp_path / "own.py")
    study = StudyView(add_exhibits(write_study(tmp_path / "study", features=features, budget=4)).path)
    assert [type(block) for block in images.feature_stages(study, features, 0)] == [Note]
    assert not (tmp_path / "ran").exists()


def test_stages_of_a_pretrained_set_stop_before_its_network(tmp_path):
    study = StudyView(add_exhibits(write_study(tmp_path, budget=4)).path)
    (gallery,) = images.feature_stages(study, "resnet18:median=3", 0)
    assert isinstance(gallery, Gallery)
    assert [picture.caption for picture in gallery.pictures] == ["Image", "Median filter"]


def test_a_stopped_trial_is_drawn_but_never_the_best(tmp_path):
    folder = write_study(tmp_path, repeats=1, budget=6)
    trials = list(read_journal(folder.journal))
    trials[0] |= {"status": "stopped", "score": 1.0, "size": 1}
    trials[1] |= {"repeated": True, "seconds": 1000.0}
    folder.journal.write_bytes(b"".join(orjson.dumps(trial) + b"\n" for trial in trials))
    arm = StudyView(tmp_path).arms[0]
    searched, best = search.Search(arm, 0), arm.runs[0].stages[0].cv_score
    points = search.population(searched, 0, ["C", "depth"])[0].data
    assert len(points) == 6 and points.query("best")["score"].tolist() == [best]
    assert search.pareto(searched, 0)[0].data["score"].max() == best
    curve = best_so_far(arm, "seconds")
    assert curve["median"].max() == best
    assert curve["seconds"].max() < 1  # the repeated candidate cost nothing


def test_augmentation_is_shown_for_copies_and_for_networks(tmp_path):
    arm = StudyView(add_exhibits(write_study(tmp_path, repeats=1, budget=2)).path).arms[0]
    assert not images.augmentation(arm)
    network = arm.spec.stages[0].model_copy(update={"model": "cnn:augmentation=flips"})
    arm.spec = arm.spec.model_copy(update={"copies": 2, "stages": (network,)})
    galleries = images.augmentation(arm)
    assert [len({picture.jpeg for picture in gallery.pictures}) for gallery in galleries] == [8, 8]
