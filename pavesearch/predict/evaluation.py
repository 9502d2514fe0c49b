"""Scoring a saved model on other labelled data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pavesearch.data import Dataset
from pavesearch.data.text import counted, listed, name_key
from pavesearch.errors import InputError
from pavesearch.metrics import METRICS, auc, confusion_matrix, per_class_metrics, undefined_metrics
from pavesearch.plugins import unknown
from pavesearch.predict.familiarity import image_marks, row_marks
from pavesearch.predict.photos import is_odd_size
from pavesearch.predict.saved import SavedModel
from pavesearch.predict.sources import chunks
from pavesearch.predict.summary import size_notice, unlike_notice

RESAMPLES = 1000
FEW_GROUPS = 10
OVERALL = ("accuracy", "balanced_accuracy", "macro_f1", "kappa")


@dataclass(frozen=True)
class Evaluation:
    metrics: pd.DataFrame  # class (empty for all together), metric, value, and a 95% interval: low, high
    confusion: pd.DataFrame  # true classes down, predicted across
    notices: list[str]


def evaluate(
    model: SavedModel,
    dataset: Dataset,
    mapping: Mapping[str, str] | None = None,
    merge: Mapping[str, str] | None = None,
) -> Evaluation:
    """`mapping` renames the data's classes, or leaves one out with "". `merge` renames the model's."""
    ours = _renamed(model.card.classes, merge or {}, "class of the model")
    classes = list(dict.fromkeys(ours))
    if "" in classes:
        raise InputError("A class of the model cannot be left out: merge it into another.")
    truth = _class_numbers(_renamed(dataset.classes, mapping or {}, "class of the data"), classes)
    rows = np.flatnonzero(truth[dataset.labels] >= 0)
    if not len(rows):
        raise InputError("The mapping leaves out every class.")
    scores, marks, notices = (_score_images if dataset.kind == "images" else _score_table)(
        model, dataset, rows
    )
    to_class = np.array([classes.index(name) for name in ours])
    truth, predicted = truth[dataset.labels[rows]], to_class[scores.argmax(axis=1)]
    groups = np.unique(dataset.groups[rows], return_inverse=True)[1]

    if overlap := int(np.isin(marks, model.pipeline.seen).sum()):
        unit = counted(len(rows), "image" if dataset.kind == "images" else "row")
        notices.insert(
            0, f"{overlap:,} of these {unit} were in the training data, so the scores are too high."
        )
    if groups.max() + 1 < FEW_GROUPS:
        notices.append(f"With only {counted(groups.max() + 1, 'group')}, the intervals cannot be trusted.")
    metrics = _with_intervals(truth, predicted, scores @ np.eye(len(classes))[to_class], groups, classes)
    confusion = pd.DataFrame(confusion_matrix(truth, predicted, len(classes)), classes, classes)
    return Evaluation(metrics, confusion, notices)


def _renamed(names: Sequence[str], renaming: Mapping[str, str], kind: str) -> list[str]:
    for old in renaming:
        if name_key(old) not in map(name_key, names):
            raise unknown(kind, old, names)
    new = {name_key(old): name for old, name in renaming.items()}
    return [new.get(name_key(name), name) for name in names]


def _class_numbers(theirs: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    numbers = {name_key(name): number for number, name in enumerate(classes)} | {"": -1}
    if strange := [name for name in theirs if name_key(name) not in numbers]:
        raise InputError(
            f"The model has no class {listed([repr(name) for name in strange])}; "
            f"it has {listed(classes, 20)}. Rename with --map THEIRS=OURS, or leave out with --map THEIRS=."
        )
    return np.array([numbers[name_key(name)] for name in theirs])


_Scored = tuple[np.ndarray, np.ndarray, list[str]]  # scores, marks, notices


def _score_images(model: SavedModel, dataset: Dataset, rows: np.ndarray) -> _Scored:
    model.require_features()
    assert model.card.patches
    files = chunks(str(dataset.paths[row]) for row in rows)
    verdicts = [model.judge_files([file.content for file in chunk]) for chunk in files]
    scores, unlike = map(np.concatenate, zip(*verdicts, strict=True))
    odd = sum(is_odd_size(size, model.card.patches) for size in dataset.sizes[rows].tolist())
    notices = size_notice(odd, model.card) + unlike_notice(int(unlike.sum()), len(rows), advice="")
    return scores, image_marks(dataset.digests)[rows], notices


def _score_table(model: SavedModel, dataset: Dataset, rows: np.ndarray) -> _Scored:
    if model.features:
        raise InputError("This model was trained on images, and cannot read a table. Give it images.")
    places = {name: place for place, name in enumerate(dataset.columns)}
    places = {name_key(name): place for name, place in places.items()} | places
    found = [places.get(name, places.get(name_key(name), -1)) for name in model.card.columns]
    if missing := [repr(name) for name, place in zip(model.card.columns, found, strict=True) if place < 0]:
        raise InputError(
            f"The model needs numbers in the columns {listed(missing)}; {dataset.source} has none."
        )
    table = dataset.table[rows][:, found]
    return model.pipeline.scores(table), row_marks(table), []


def _with_intervals(
    truth: np.ndarray, predicted: np.ndarray, scores: np.ndarray, groups: np.ndarray, classes: list[str]
) -> pd.DataFrame:
    """Percentile intervals from drawing whole groups: patches of one photo do not err independently."""

    def measure(rows: np.ndarray) -> dict[tuple[str, str], float]:
        true = truth[rows]
        confusion = confusion_matrix(true, predicted[rows], len(classes))
        per_class, undefined = per_class_metrics(confusion), undefined_metrics(confusion)
        values = {("", name): METRICS[name](confusion) for name in OVERALL}
        for number, label in enumerate(classes):
            for name, column in per_class.items():
                values[label, name] = np.nan if undefined[name][number] else column[number]
            both_sides = 0 < confusion[number].sum() < len(rows)
            values[label, "auc"] = auc(true == number, scores[rows, number]) if both_sides else np.nan
        return values

    random, count, everything = np.random.default_rng(0), groups.max() + 1, np.arange(len(truth))
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    resampled = pd.DataFrame([list(measure(everything.repeat(times[groups])).values()) for times in draws])
    low, high = resampled.quantile([0.025, 0.975]).to_numpy() if count > 1 else (np.nan, np.nan)
    table = pd.DataFrame([(*key, value) for key, value in measure(everything).items()])
    return table.set_axis(["class", "metric", "value"], axis=1).assign(low=low, high=high)
