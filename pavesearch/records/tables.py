"""The study's tables, derived from its journal and its runs."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd

from pavesearch.metrics import METRICS, per_class_metrics, undefined_metrics
from pavesearch.records.files import write_csv
from pavesearch.records.folder import StudyFolder
from pavesearch.records.journal import Trial, read_journal
from pavesearch.records.runs import RunResult
from pavesearch.records.spec import ArmSpec, StudySpec

RUN_COLUMNS = ["arm", "features", "model", "searcher", "repeat"]
RESULT_COLUMNS = [
    *RUN_COLUMNS,
    *("evaluations", "cv_score", "accuracy", "balanced_accuracy", "macro_f1", "kappa", "seconds", "params"),
    *("informedness", "auc", "distinct", "feature_count", "size"),
]
TRIAL_COLUMNS = [
    *RUN_COLUMNS,
    *("stage", "index", "status", "score", "seconds", "params"),
    *("generation", "repeated", "feature_count", "size", "error"),
]
CLASS_METRICS = ["car", "precision", "recall", "npv", "specificity", "f1", "auc", "kappa"]
CLASS_COLUMNS = ["arm", "repeat", "class", "support", *CLASS_METRICS, "undefined"]


def _json(params: dict[str, Any]) -> str:
    return orjson.dumps(params, option=orjson.OPT_SORT_KEYS).decode()


def _in_order(spec: StudySpec, runs: list[RunResult]) -> list[tuple[ArmSpec, RunResult]]:
    runs = sorted(runs, key=lambda run: run.repeat)
    return [(arm, run) for arm in spec.arms for run in runs if run.arm == arm.name]


def results_table(spec: StudySpec, runs: list[RunResult]) -> pd.DataFrame:
    """A row per finished run. Model, score and parameters are those of the arm's last stage."""
    rows = []
    for arm, run in _in_order(spec, runs):
        searched = [stage.searcher for stage in arm.stages if stage.searcher != "none"]
        last = run.stages[-1]
        rows.append(
            {
                "arm": arm.name,
                "features": arm.features,
                "model": arm.stages[-1].model,
                "searcher": searched[-1] if searched else "none",
                "repeat": run.repeat,
                "evaluations": sum(stage.evaluations for stage in run.stages),
                "distinct": sum(stage.distinct for stage in run.stages),
                "cv_score": last.cv_score,
                **{name: metric(np.array(run.confusion)) for name, metric in METRICS.items()},
                "auc": float(np.mean(run.auc)),
                "seconds": run.seconds,
                "params": _json(last.params),
                "feature_count": last.feature_count,
                "size": run.size,
            }
        )
    return pd.DataFrame(rows, columns=RESULT_COLUMNS)


def classes_table(spec: StudySpec, runs: list[RunResult]) -> pd.DataFrame:
    """A row per run and class, one-vs-rest. `undefined` names the ratios that had no denominator."""
    rows = []
    for arm, run in _in_order(spec, runs):
        confusion = np.array(run.confusion)
        metrics = {**per_class_metrics(confusion), "auc": np.array(run.auc)}
        undefined = undefined_metrics(confusion)
        rows += [
            {
                "arm": arm.name,
                "repeat": run.repeat,
                "class": name,
                "support": confusion[label].sum(),
                **{metric: values[label] for metric, values in metrics.items()},
                "undefined": " ".join(metric for metric, flags in undefined.items() if flags[label]),
            }
            for label, name in enumerate(spec.data.classes)
        ]
    return pd.DataFrame(rows, columns=CLASS_COLUMNS)


def trials_table(spec: StudySpec, journal: Path) -> pd.DataFrame:
    """A row per trial, sorted by arm, repeat, stage and index."""
    stages = {
        (arm.name, number): {"features": arm.features, "model": stage.model, "searcher": stage.searcher}
        for arm in spec.arms
        for number, stage in enumerate(arm.stages)
    }

    def row(trial: Trial) -> list[Any]:
        stage = stages[trial["arm"], trial["stage"]]
        cells: dict[str, Any] = {"error": "", **trial, **stage, "params": _json(trial["params"])}
        return [cells[column] for column in TRIAL_COLUMNS]

    table = pd.DataFrame(map(row, read_journal(journal)), columns=TRIAL_COLUMNS)
    table = table.astype({"score": float, "seconds": float})
    return table.sort_values(["arm", "repeat", "stage", "index"], ignore_index=True)


def write_tables(folder: StudyFolder) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write results.csv, classes.csv and trials.csv. Return the results and the trials."""
    spec, runs = folder.read_study().spec, folder.read_runs()
    results, trials = results_table(spec, runs), trials_table(spec, folder.journal)
    write_csv(folder.path / "results.csv", results)
    write_csv(folder.path / "classes.csv", classes_table(spec, runs))
    write_csv(folder.path / "trials.csv", trials)
    return results, trials
