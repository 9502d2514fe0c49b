import cv2
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from pavesearch import Arm, Selection, Stage
from pavesearch.records.folder import StudyFolder
from tests.support import blobs, untimed


def test_test_rows_change_no_trial_and_no_chosen_parameter(run_study):
    table = blobs(rows=150).assign(split=["train"] * 105 + ["test"] * 45)
    replaced = table.copy()
    replaced.iloc[105:, :4] = 50 * blobs(rows=45, seed=9).iloc[:, :4].to_numpy()
    replaced.iloc[105:, 4] = np.random.default_rng(0).permutation(table["label"][105:])
    arms = [
        Arm("svm", [Stage("svm", "woa", oversample=True)]),
        Arm("lightgbm", [Stage("lightgbm", "optuna", budget=3)]),
        Arm("selected", [Stage("svm", "woa", select=Selection()), Stage("svm", "ssa")]),
    ]
    original, changed = run_study(table, arms=arms), run_study(replaced, arms=arms)
    assert_frame_equal(untimed(original.trials), untimed(changed.trials), check_exact=True)
    assert original.results["params"].equals(changed.results["params"])
    assert (original.results["accuracy"] > changed.results["accuracy"]).all()


def test_labels_drawn_at_random_per_photo_score_at_chance(run_study, tmp_path):
    generator = np.random.default_rng(0)
    for photo, label in enumerate(generator.permutation(np.arange(90) % 2)):
        colour, folder = generator.uniform(40, 215, 3), tmp_path / "tiles" / f"class{label}"
        folder.mkdir(parents=True, exist_ok=True)
        for tile in range(4):
            cv2.imwrite(
                str(folder / f"photo{photo}-{tile}.png"), colour + generator.normal(0, 8, (16, 16, 3))
            )

    def colour(image):
        return image.mean(axis=(0, 1))

    settings = {"features": colour, "models": "svm:C=100,gamma=10", "searchers": "none", "repeats": 6}
    by_photo = run_study(tmp_path / "tiles", **settings).results
    by_tile = run_study(tmp_path / "tiles", **settings, groups="none").results
    assert by_photo[["accuracy", "cv_score"]].mean().tolist() == pytest.approx([0.5, 0.5], abs=0.12)
    assert by_tile["accuracy"].mean() > 0.9  # so the photos do give their labels away


def test_lightgbm_with_the_published_settings_reproduces_the_papers_accuracy(run_study, real_data):
    published = "num_leaves=21,num_iterations=100,max_depth=6,learning_rate=0.1,lambda_l1=1,lambda_l2=1"
    study = run_study(
        real_data / "crack-patterns-table.csv",
        models=f"lightgbm:{published}",
        searchers="none",
        repeats=2,
        folds=2,
    )
    assert study.results["feature_count"].tolist() == [28, 28]
    assert 0.94 <= study.results["accuracy"].mean() <= 0.95


def test_leaving_one_group_out_tests_each_road_once(run_study):
    table = blobs().assign(road=np.repeat(["A1", "A2", "B7", "C3"], 30))
    study = run_study(table, groups="road", split="leave-one-group-out", repeats=None, searchers="none")
    tested = [set(table["road"][split == -1]) for split in StudyFolder(study.path).read_splits()]
    assert tested == [{"A1"}, {"A2"}, {"B7"}, {"C3"}]
    assert len(study.results) == 4
