"""One run: search each stage in turn, then test the last stage's best candidate, once."""

import time
from dataclasses import replace

import numpy as np

from pavesearch.metrics import auc, confusion_matrix
from pavesearch.models.thresholds import decide
from pavesearch.records import TEST
from pavesearch.records.runs import Predictions, RunResult
from pavesearch.search import Mask
from pavesearch.study.candidates import MASK
from pavesearch.study.ensemble import search_ensemble
from pavesearch.study.repeat import Inputs, tested
from pavesearch.study.stage_search import RunContext, Searched, StageSearch
from pavesearch.study.thresholding import with_thresholds


async def finish_run(run: RunContext, seconds_allowed: float) -> tuple[RunResult, Predictions]:
    arm, repeat = run.arm.spec, run.repeat
    if arm.ensemble:
        searched = await search_ensemble(run, time.monotonic() + seconds_allowed)
    else:
        searched = await _search_in_turn(run, seconds_allowed)
    scorer, best = repeat.scorer(run.arm.stages[-1], searched.inputs), searched.results[-1].params
    if arm.threshold:
        searched = await with_thresholds(run, searched, scorer)
    fit, fitting = await tested(scorer, best)
    rows, scores = np.flatnonzero(repeat.fold_of == TEST), decide(fit.scores, searched.thresholds)
    truth, classes = repeat.workshop.plan.dataset.labels[rows], scores.shape[1]
    result = RunResult(
        arm=arm.name,
        repeat=repeat.number,
        stages=tuple(searched.results),
        thresholds=searched.thresholds,
        seconds=round(searched.seconds + fitting, 6),
        train_rows=len(repeat.fold_of) - len(rows),
        confusion=confusion_matrix(truth, scores.argmax(axis=1), classes).tolist(),
        auc=tuple(auc(truth == label, scores[:, label]) for label in range(classes)),
        size=searched.size + fit.size,
        curves=fit.curves,
    )
    return result, Predictions(rows, scores)


async def _search_in_turn(run: RunContext, seconds_allowed: float) -> Searched:
    arm, repeat, began = run.arm, run.repeat, time.monotonic()
    inputs, results, seconds = await repeat.workshop.first_inputs(arm.features, arm.spec.copies), [], 0.0
    for number, stage in enumerate(arm.stages):
        given = dict(stage.spec.published)
        if stage.spec.select and stage.spec.select.control:
            inputs, given[MASK] = _random_mask(inputs, run.seed(number))
        search = StageSearch(run, number, inputs)
        results.append(await search.best(given, began + seconds_allowed * (number + 1) / len(arm.stages)))
        seconds += search.seconds
        if stage is not arm.stages[-1]:
            inputs = await repeat.after(stage, inputs, results[-1].params)
    return Searched(results, inputs, seconds)


def _random_mask(selected: Inputs, seed: int) -> tuple[Inputs, str]:
    unselected = replace(selected, columns=selected.before_mask)
    drawn = np.random.default_rng(seed).choice(unselected.width(), selected.width(), replace=False)
    return unselected, Mask(unselected.width()).text(drawn)
