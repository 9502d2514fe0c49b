"""Made-up studies with known properties, written through the records API."""

import io
import time

import numpy as np
from PIL import Image

from pavesearch import metrics
from pavesearch.records import exhibits
from pavesearch.records.folder import StudyFolder
from pavesearch.records.journal import JournalWriter
from pavesearch.records.runs import Predictions, RunResult, StageResult
from pavesearch.records.spec import About, ArmSpec, DataSpec, SelectionSpec, StageSpec, StudyFile, StudySpec
from pavesearch.records.state import ArmProgress, State
from pavesearch.report.view import StudyView
from pavesearch.search.space import Choice, Float, Int, Space

CLASSES = ("sound", "crack", "sealed")
# Text that HTML, Markdown, LaTeX, a spreadsheet and a terminal would each act on.
HOSTILE = (
    "=1+1 <img src=/fetched onerror=alert(1)>",
    "![x](/fetched) </style><script>alert(1)</script>",
    '[bold]\\input{x} 50% a_b & "c" \x1b[31m',
)
SPACE = Space(
    {
        "C": Float(0.01, 1000, log=True),
        "kernel": Choice(["rbf", "linear"]),
        "gamma": Float(1e-4, 1, log=True, when={"kernel": ["rbf"]}),
        "depth": Int(1, 12),
    }
)
COLUMNS = [f"column {number}" for number in range(6)]


def write_study(
    path,
    skills=(("ssa", 2.5), ("random", 0.8)),
    *,
    repeats=5,
    finished=None,
    budget=30,
    rows=300,
    classes=CLASSES,
    seed=0,
    fingerprint="data",
    one_test_set=False,
    error=None,
    select=False,
    features="patterns",
    status="finished",
):
    """A study with an arm for each (searcher, skill). Only `C` decides a trial's score.

    With `error`, every seventh trial fails. With `select`, a stage with training curves comes first and
    the second one selects columns. `finished` is the number of repeats that reach a result.
    """
    folder, random = StudyFolder(path), np.random.default_rng(seed)
    labels = np.arange(rows) % (len(classes) + 1) % len(classes)  # the first class is twice as common
    splits = np.array([random.permutation(np.arange(rows) % 5 - 1) for _ in range(repeats)])
    random = np.random.default_rng([seed, 1])
    if one_test_set:
        splits[:] = splits[0]
    arms = [_arm(searcher, budget, select, features) for searcher, _ in skills]
    data = DataSpec(kind="images", fingerprint=fingerprint, rows=rows, classes=classes)
    spec = StudySpec(
        data=data, seed=seed, test_size=0.2, folds=4, threads=1, metric="accuracy", repeats=repeats, arms=arms
    )
    about = About(
        owner="lab",
        created="2026-05-04T10:00:00+00:00",
        command=f"pavesearch run photos --out {folder.path.name}",
        source="photos",
        recipe=None,
        grouping="Not grouped by photo: the names show none.",
        notes=(),
        versions={"numpy": np.__version__},
    )
    folder.write_study(StudyFile(spec=spec, about=about))
    folder.write_rows(
        [f"{classes[label]}/{row}.png" for row, label in enumerate(labels)], labels, np.arange(rows)
    )
    folder.write_splits(splits)

    journal, progress = JournalWriter(folder.journal), {}
    finished = repeats if finished is None else finished
    for arm, (_, skill) in zip(arms, skills, strict=True):
        best = None
        for repeat in range(min(repeats, finished + 1)):
            count = budget if repeat < finished else budget // 2
            stages = [
                _search(journal, arm, repeat, n, count, skill, error, random) for n in range(len(arm.stages))
            ]
            best = max(best or 0, stages[-1].cv_score)
            if repeat < finished:
                _test(folder, arm, repeat, stages, splits[repeat], labels, skill, random)
        progress[arm.name] = ArmProgress(
            trials=budget * finished, planned_trials=budget * repeats, runs=finished, best=best
        )
    journal.close()
    failure = error if status == "failed" else None
    folder.write_state(State(status=status, heartbeat=time.time(), arms=progress, error=failure))
    return folder


def _arm(searcher, budget, select, features):
    stage = StageSpec(
        model="svm",
        model_version="1",
        searcher=searcher,
        budget=budget,
        metric="accuracy",
        space=SPACE.describe(),
    )
    selection = SelectionSpec(transfer="threshold", weight=0.9, cap=None, control=False)
    stages = (stage, stage.model_copy(update={"select": selection})) if select else (stage,)
    return ArmSpec(name=searcher, features=features, features_key=features, stages=stages)


def _search(journal, arm, repeat, stage, count, skill, error, random):
    positions = random.uniform(-1, 1, (count, len(SPACE)))
    positions[count // 2, SPACE.blocks["C"]] = 1  # the best C is on its upper bound
    scores = 0.5 + skill / 10 + 0.1 * positions[:, SPACE.blocks["C"]][:, 0] + random.normal(0, 0.01)
    trials = []
    for index, (params, score) in enumerate(zip(SPACE.decode(positions), scores.tolist(), strict=True)):
        trial = {"arm": arm.name, "repeat": repeat, "stage": stage, "index": index, "generation": index // 10}
        trial |= {"status": "ok", "score": score, "seconds": 0.01 * params["depth"], "params": params}
        columns = 1 + index % 6 if arm.stages[stage].select else 6
        trial |= {"repeated": False, "feature_count": columns, "size": 100 * params["depth"]}
        if error and index % 7 == 0:
            trial |= {"status": "failed", "score": None, "error": error}
        elif stage < len(arm.stages) - 1:
            trial["curves"] = {"train_loss": [1.0, 0.5, 0.3], "valid_loss": [1.1, 0.7, 0.6 + repeat / 50]}
        journal.append(trial)
        trials.append(trial)
    best = max(trials, key=lambda trial: trial["score"] or 0)
    return StageResult(
        params=best["params"],
        cv_score=best["score"],
        best_index=best["index"],
        evaluations=count,
        distinct=count,
        feature_count=best["feature_count"],
        selected=COLUMNS[: 1 + repeat % 3] if arm.stages[stage].select else None,
        searcher_settings={"population": 10},
    )


def _test(folder, arm, repeat, stages, split, labels, skill, random):
    rows, classes = np.flatnonzero(split == -1), labels.max() + 1
    truth = labels[rows]
    scores = np.exp(random.normal(size=(len(rows), classes)) + skill * np.eye(classes)[truth])
    scores /= scores.sum(axis=1, keepdims=True)
    result = RunResult(
        arm=arm.name,
        repeat=repeat,
        stages=stages,
        seconds=2.0,
        train_rows=len(labels) - len(rows),
        confusion=metrics.confusion_matrix(truth, scores.argmax(axis=1), classes).tolist(),
        auc=[metrics.auc(truth == label, scores[:, label]) for label in range(classes)],
        size=100,
        curves={"fitness": [0.9, 0.5, 0.4]} if len(stages) > 1 else {},
    )
    folder.write_run(result, Predictions(rows, scores))


def add_exhibits(folder):
    """Noise for images, and features of which only the first tells the classes apart."""
    random, labels = np.random.default_rng(0), folder.read_rows()["labels"]
    image = Image.fromarray(random.integers(0, 256, (64, 64, 3), np.uint8))
    shown = [
        example.row
        for arm in StudyView(folder.path).arms
        for examples in exhibits.confident_examples(arm.predictions, labels)
        for example in examples
    ]
    for album, form, rows in [("samples", "PNG", range(3)), ("examples", "JPEG", shown)]:
        image.save(buffer := io.BytesIO(), form)
        exhibits.write_album(folder, album, dict.fromkeys(rows, buffer.getvalue()))
    values = random.normal(size=(len(labels), len(COLUMNS)))
    values[:, 0] += 3 * labels
    weights, summary = np.linspace(0.3, 0, len(COLUMNS)), np.ones((len(COLUMNS), len(exhibits.SUMMARY)))
    sample = exhibits.FeatureSample(6, np.array(COLUMNS), weights, summary, np.arange(len(labels)), values)
    exhibits.write_feature_sample(folder, folder.read_study().spec.arms[0].features, sample)
    return folder
