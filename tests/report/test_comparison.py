import io

import numpy as np
import pytest
from rich.console import Console
from scipy import stats

from pavesearch.report import print_comparison
from pavesearch.report.comparison import Comparison
from pavesearch.report.sections import compare
from pavesearch.report.verdict import cautions, searcher_losses, verdict
from pavesearch.report.view import StudyView
from tests.report.studies import write_study


def view(path, *arguments, **settings):
    return StudyView(write_study(path, *arguments, budget=4, **settings).path)


def test_a_clear_lead_is_called_a_win(tmp_path):
    outcome = verdict(Comparison([view(tmp_path, [("random", 0.5), ("ssa", 3), ("woa", 1)])]))
    assert outcome.decided
    assert outcome.sentence.startswith("ssa wins") and "above that of woa" in outcome.sentence


def test_a_close_lead_is_undecided_but_names_whom_it_beats(tmp_path):
    outcome = verdict(Comparison([view(tmp_path, [("ssa", 2.1), ("woa", 2), ("aheo", 0.3)])]))
    assert not outcome.decided
    assert outcome.sentence.startswith("Undecided") and outcome.sentence.endswith("it does beat aheo.")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"repeats": 1}, "at least two repeats"),
        ({"one_test_set": True}, "share one test set"),
        ({"finished": 0}, "No run has finished"),
        ({"skills": [("ssa", 3)]}, "no other arm"),
    ],
)
def test_no_winner_is_named_where_no_test_is_possible(tmp_path, settings, reason):
    outcome = verdict(Comparison([view(tmp_path, **settings)]))
    assert not outcome.decided and reason in outcome.sentence


def test_pairs_use_the_sizes_of_the_stored_splits(tmp_path):
    study = view(tmp_path, [("ssa", 2), ("woa", 1.5)])
    differences = study.arms[0].results["kappa"] - study.arms[1].results["kappa"]
    t = differences.mean() / np.sqrt((1 / 5 + 60 / 240) * differences.var())
    forward, backward = Comparison([study]).pairs("kappa").to_dict("records")
    assert forward["t_p"] == backward["t_p"] == pytest.approx(2 * stats.t.sf(abs(t), 4))
    assert forward["difference"] == -backward["difference"] == pytest.approx(differences.mean())


def test_hiding_arms_does_not_weaken_holms_correction(tmp_path):
    study = view(tmp_path, [("ssa", 3), ("woa", 0.5), ("aheo", 1.5), ("hho", 1.6)])
    whole = Comparison([study]).pairs("accuracy").set_index(["arm", "other"]).loc["ssa", "woa"]
    filtered = Comparison([study], shown=["ssa", "woa"]).pairs("accuracy")
    assert len(filtered) == 2
    assert filtered["holm_p"][0] == whole["holm_p"] > whole["t_p"]


def test_studies_on_the_same_splits_are_paired_on_their_common_repeats(tmp_path):
    comparison = Comparison(
        [view(tmp_path / "a", [("ssa", 3)]), view(tmp_path / "b", [("ssa", 0.5)], repeats=8)]
    )
    assert comparison.pairs("accuracy")["repeats"].tolist() == [5, 5]
    assert verdict(comparison).sentence.startswith("a: ssa wins")


@pytest.mark.parametrize(("change", "what"), [({"seed": 1}, "splits"), ({"fingerprint": "other"}, "data")])
def test_studies_on_other_data_or_splits_are_not_paired(tmp_path, change, what):
    comparison = Comparison(
        [view(tmp_path / "a", [("ssa", 3)]), view(tmp_path / "b", [("ssa", 1)], **change)]
    )
    assert comparison.pairs("accuracy").empty
    assert "cannot be paired" in verdict(comparison).sentence
    assert f"a and b used different {what}" in cautions(comparison)[0]


def test_scores_of_different_objectives_are_not_paired(tmp_path):
    comparison = Comparison(
        [view(tmp_path / "a", [("ssa", 2)]), view(tmp_path / "b", [("ssa", 2)], select=True)]
    )
    assert comparison.pairs("cv_score").empty and len(comparison.pairs("accuracy"))


def test_a_swarm_that_loses_to_a_baseline_is_named(tmp_path):
    skills = [("ssa", 0.5), ("woa:population=9", 4), ("optuna", 2.5), ("random", 0.2)]
    on_test, in_search = searcher_losses(Comparison([view(tmp_path, skills)]))
    assert on_test.startswith("On test accuracy, ssa lost to optuna by")
    assert in_search.startswith("On cross-validation score, ssa lost to optuna by")
    assert "woa" not in on_test + in_search and "random" not in on_test + in_search


def test_the_majority_baseline_and_arms_below_it(tmp_path):
    study = view(tmp_path, [("ssa", 2), ("woa", -1)])
    expected = [np.mean(study.rows["labels"][is_test] == 0) for is_test in study.is_test]
    baseline = compare.ranking(Comparison([study]))[0].data.iloc[-1]
    assert baseline["Arm"] == "Majority class"
    assert baseline["Accuracy"] == pytest.approx(np.mean(expected))
    assert baseline["Balanced accuracy"] == pytest.approx(1 / 3)
    assert cautions(Comparison([study])) == ["woa did no better than always answering the majority class."]


def test_an_arm_keeps_its_colour_under_any_filter_or_company(tmp_path):
    first, second = view(tmp_path / "a"), view(tmp_path / "b")
    colours = compare.arm_colours(Comparison([second]))
    assert len(set(colours.values())) == 2
    assert compare.arm_colours(Comparison([first, second], shown=["b: random"])) == {
        "b: random": colours["random"]
    }


def test_the_printed_comparison_fits_80_columns_and_keeps_names_as_text(tmp_path):
    names = ["patterns+scattering/lightgbm/ssa", "[red]x\x1b[2J", "optuna"]
    study = view(tmp_path, [(name, 1 + number) for number, name in enumerate(names)])
    console = Console(file=io.StringIO(), width=80)
    print_comparison(tmp_path, console)
    text = console.file.getvalue()
    assert max(map(len, text.splitlines())) <= 80 and "…" not in text
    assert "[red]x" in text and "\x1b" not in text and "Majority class" in text
    accuracy = study.arms[2].results["accuracy"]
    assert f"{accuracy.mean():.3f} ± {accuracy.std():.3f}" in text
