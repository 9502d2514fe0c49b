"""Tuning an arm's decision thresholds, on the validation rows of the folds that chose its candidate."""

import asyncio
from dataclasses import replace
from statistics import fmean

import numpy as np

from pavesearch.metrics import METRICS, confusion_matrix
from pavesearch.models.thresholds import Goal, decide, for_f1, for_recall
from pavesearch.study.repeat import RunError
from pavesearch.study.scorer import Scorer
from pavesearch.study.stage_search import RunContext, Searched


async def with_thresholds(run: RunContext, searched: Searched, scorer: Scorer) -> Searched:
    """The last stage's cross-validation score becomes that of the thresholded decisions."""
    goal, repeat, stage = Goal.parse(str(run.arm.spec.threshold)), run.repeat, run.arm.spec.stages[-1]
    dataset, checked = repeat.workshop.plan.dataset, np.isin(repeat.fold_of, scorer.folds)
    *earlier, last = searched.results
    scores, seconds = await repeat.held_out(scorer, last.params, scorer.folds)
    scores, labels, fold_of = scores[checked], dataset.labels[checked], repeat.fold_of[checked]
    if goal.recall is None:
        thresholds = await asyncio.to_thread(for_f1, scores, labels)
    elif (label := dataset.classes.index(str(goal.of))) in labels:
        thresholds = for_recall(scores, labels, label, goal.recall)
    else:
        raise RunError(f"no validation row is of the class {goal.of!r}, so its threshold cannot be tuned")

    def metric(shares: np.ndarray) -> float:
        return fmean(
            METRICS[stage.metric](
                confusion_matrix(labels[rows], shares[rows].argmax(axis=1), shares.shape[1])
            )
            for rows in (fold_of == fold for fold in scorer.folds)
        )

    gain = (metric(decide(scores, thresholds)) - metric(scores)) * (
        stage.select.weight if stage.select else 1
    )
    results = [*earlier, last.model_copy(update={"cv_score": last.cv_score + gain})]
    return replace(searched, results=results, seconds=searched.seconds + seconds, thresholds=thresholds)
