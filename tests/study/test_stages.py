import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from pavesearch import Arm, Choice, Estimator, InputError, Int, Selection, Stage, Study, StudyError
from pavesearch.data.sample import write_sample
from pavesearch.models import Fitted, Model
from pavesearch.records.folder import StudyFolder
from pavesearch.search import Optimizer
from tests.support import Probe, blobs


def counting(log):
    """A feature function that notes each call."""
    path = str(log)

    def brightness(image, power=1):
        with Path(path).open("a") as calls:
            calls.write(f"{power}\n")
        return [(image**power).mean(), image.std()]

    return brightness


def test_a_second_study_extracts_nothing_and_ten_more_images_extract_ten(run_study, images, tmp_path):
    log, folder = tmp_path / "calls", shutil.copytree(images, tmp_path / "images")
    settings = {"features": counting(log), "models": Probe(), "searchers": "none"}
    count = len(list(folder.rglob("*.jpg")))
    run_study(folder, **settings)
    run_study(folder, **settings, seed=1, cache=tmp_path / "another user's cache")
    assert len(log.read_text().split()) == count

    for number, new in enumerate(
        sorted(write_sample(tmp_path / "new", photos=2, seed=5).rglob("*.jpg"))[:10]
    ):
        shutil.copy(new, folder / new.parent.name / f"later-{number}.jpg")
    run_study(folder, **settings)
    assert len(log.read_text().split()) == count + 10


@pytest.mark.parametrize("engine", ["batch", "tune"])
def test_each_searched_feature_setting_is_extracted_once(run_study, images, tmp_path, engine):
    stage = Stage(Probe(), "random", feature_space={"power": Choice([1, 2, 3])})
    arms = [Arm("tuned", [stage], counting(tmp_path / "calls"))]
    study = run_study(images, arms=arms, budget=12, repeats=2, engine=engine)
    powers = (tmp_path / "calls").read_text().split()
    assert {power: powers.count(power) for power in powers} == dict.fromkeys(
        "123", len(list(images.rglob("*.jpg")))
    )
    assert study.trials["params"].map(lambda text: json.loads(text)["features.power"]).nunique() == 3


def test_a_feature_function_that_fails_names_the_image(run_study, images):
    def fragile(image):
        return [1 / 0]

    with pytest.raises(StudyError, match=r"\.jpg: .*ZeroDivisionError"):
        run_study(images, features=fragile, searchers="none")


def test_selection_finds_the_telling_columns_and_stands_beside_a_random_mask(run_study):
    table = blobs(rows=240, columns=12)
    table = table.assign(**{f"x{c}": np.random.default_rng(c).normal(size=240) for c in range(12)})
    table["x3"] += 4 * (table["label"] == "class 1")
    table["x8"] += 4 * (table["label"] == "class 2")
    study = run_study(
        table, models=Probe(), searchers="optuna", select="threshold:cap=3", budget=120, repeats=2
    )
    runs = {
        (run.arm.rpartition("/")[2], run.repeat): run.stages[-1]
        for run in StudyFolder(study.path).read_runs()
    }
    for repeat in range(2):
        assert {"x3", "x8"} <= set(runs["selected", repeat].selected)
        assert runs["random mask", repeat].feature_count == runs["selected", repeat].feature_count <= 3
    assert study.trials["feature_count"].between(1, 3).all()
    accuracy = study.results.groupby("arm")["accuracy"].mean()
    assert accuracy["probe/optuna/selected"] > accuracy["probe/optuna/random mask"] + 0.1


class _Recall(Fitted):
    def __init__(self, learnt):
        self.learnt = learnt

    def scores(self, x):
        return np.full((len(x), 5), 0.2)

    def embed(self, x):
        """The label of each image that it was trained on, and nothing about any other."""
        return np.eye(6)[[self.learnt.get(image.tobytes(), 5) for image in x]]


class Memoriser(Model):
    name, defaults, domains = "memoriser", {}, {}
    images, single_split, embeds = "pixels:size=8", True, True

    def fit(self, fold, params):
        return _Recall({fold.x[row].tobytes(): fold.y[row] for row in fold.train})


def test_stages_after_a_network_are_scored_on_rows_that_it_never_saw(run_study, images):
    stages = [Stage(Memoriser()), Stage("svm", "woa", select=Selection("sigmoid", weight=1)), Stage("svm")]
    study = run_study(images, arms=[Arm("three stages", stages)], metric="balanced_accuracy")
    assert study.trials.groupby("stage").size().tolist() == [1, 8, 1]
    assert study.trials["score"].tolist() == pytest.approx([0.2] * 10)


class RowCounter(Probe):
    """Fails with the counts of the rows that it was given."""

    def fit(self, fold, params):
        originals = len(fold.x) // 3
        leaked = np.isin(fold.train % originals, fold.valid).any() or (fold.valid >= originals).any()
        counts, blocks = np.bincount(fold.y[fold.train]), np.unique(fold.train // originals)
        raise ValueError(f"leaked={leaked} even={len(set(counts)) == 1} blocks={blocks.tolist()}")


def test_augmented_copies_and_oversampling_touch_training_rows_only(run_study, images, tmp_path):
    folder = shutil.copytree(images, tmp_path / "images")
    for path in sorted((folder / "diagonal").iterdir())[::2]:
        path.unlink()
    arm = Arm("augmented", [Stage(RowCounter(), oversample=True)], counting(tmp_path / "calls"), copies=2)
    with pytest.raises(StudyError, match=r"leaked=False even=True blocks=\[0, 1, 2\]"):
        run_study(folder, arms=[arm])


class Corners(Optimizer):
    def move(self):
        return np.sign(self.rng.uniform(-1, 1, (self.population, len(self.lower))))


def test_users_own_estimator_features_and_optimizer_work_together(run_study, images, tmp_path):
    model = Estimator(KNeighborsClassifier(), {"n_neighbors": Int(1, 9)}, name="neighbours")
    study = run_study(
        images, features=counting(tmp_path / "calls"), models=model, searchers=Corners, budget=12
    )
    assert study.results["arm"].tolist() == ["brightness/neighbours/Corners"]
    assert (study.trials["status"] == "ok").all()
    assert json.loads(study.trials["params"].iloc[-1])["n_neighbors"] in (1, 9)


def test_a_network_and_a_table_model_share_one_study(run_study, images):
    study = run_study(images, features="patterns", models="cnn:epochs=2,svm", searchers="ssa", budget=2)
    assert study.results["features"].tolist() == ["pixels", "patterns"]
    journal = [json.loads(line) for line in (study.path / "journal.jsonl").read_text().splitlines()]
    assert [len(trial["curves"]["valid_loss"]) for trial in journal if "cnn" in trial["arm"]] == [2, 2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": "cnn"}, "needs images"),
        ({"features": "patterns"}, "is a table"),
        ({"models": "svm,svm"}, "Two arms are named"),
        ({"search_features": True}, "no feature settings"),
        ({"select": "threshold:cap=0"}, "cap"),
        ({"arms": [Arm("a", [Stage("svm"), Stage("svm")])]}, "passes nothing on"),
        ({"arms": [Arm("a", [Stage("svm", "ssa", space={"c": Int(1, 2)})])]}, "Unknown svm parameter 'c'"),
        ({"arms": [Arm("a", [Stage("svm", select=Selection(control=True))])]}, "selection stage before it"),
    ],
)
def test_impossible_arms_are_refused_when_the_study_is_created(settings, message):
    with pytest.raises(InputError, match=message):
        Study(blobs(), **settings)
