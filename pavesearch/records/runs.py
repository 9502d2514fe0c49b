"""The result of one run: what each stage chose, and how the last one did on the test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pavesearch.records.spec import Record


class StageResult(Record):
    params: dict[str, Any]  # the best candidate
    cv_score: float
    best_index: int
    evaluations: int
    distinct: int  # evaluations less the repeated candidates
    feature_count: int
    selected: tuple[str, ...] | None = None  # the columns that a mask kept
    searcher_settings: dict[str, Any] = {}
    out_of_time: bool = False  # the study's time budget ended it


class RunResult(Record):
    arm: str
    repeat: int
    stages: tuple[StageResult, ...]
    thresholds: tuple[float, ...] | None = None  # per class; the stored scores are divided by them
    seconds: float  # of all trials and final fits
    train_rows: int
    confusion: tuple[tuple[int, ...], ...]  # true classes down, predicted across
    auc: tuple[float, ...]  # per class
    size: int
    curves: dict[str, list[float]] = {}  # of the final fit; a network's trials have theirs in the journal


@dataclass(frozen=True)
class Predictions:
    """A run's test predictions."""

    rows: np.ndarray  # row numbers in the dataset
    scores: np.ndarray  # (rows, classes); the largest is the prediction
