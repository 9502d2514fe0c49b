"""One run: search each stage in turn, then test the last stage's best candidate, once."""

import time
from dataclasses import replace

import numpy as np

from pavesearch.hashing import derive_seed
from pavesearch.metrics import auc, confusion_matrix
from pavesearch.records import TEST
from pavesearch.records.runs import Predictions, RunResult, StageResult
from pavesearch.search import Mask
from pavesearch.study.candidates import MASK
from pavesearch.study.problem import Tested
from pavesearch.study.repeat import Inputs, RunError
from pavesearch.study.stage_search import RunContext, StageSearch


async def finish_run(run: RunContext, seconds_allowed: float) -> tuple[RunResult, Predictions]:
    results, inputs, seconds = await search_stages(run, seconds_allowed)
    outcome = await run.repeat.scorer(run.arm.stages[-1], inputs).test(results[-1].params)
    if outcome.error:
        raise RunError(f"its final fit failed: {outcome.error}")
    tested: Tested = outcome.value
    rows = np.flatnonzero(run.repeat.fold_of == TEST)
    truth, classes = run.repeat.workshop.plan.dataset.labels[rows], tested.scores.shape[1]
    result = RunResult(
        arm=run.arm.spec.name,
        repeat=run.repeat.number,
        stages=tuple(results),
        seconds=round(seconds + outcome.seconds, 6),
        train_rows=len(run.repeat.fold_of) - len(rows),
        confusion=confusion_matrix(truth, tested.scores.argmax(axis=1), classes).tolist(),
        auc=tuple(auc(truth == label, tested.scores[:, label]) for label in range(classes)),
        size=tested.size,
        curves=tested.curves,
    )
    return result, Predictions(rows, tested.scores)


async def search_stages(run: RunContext, seconds_allowed: float) -> tuple[list[StageResult], Inputs, float]:
    """What each stage chose, what the last one worked on, and the seconds that their trials took."""
    arm, repeat, began = run.arm, run.repeat, time.monotonic()
    inputs, results, seconds = await repeat.workshop.first_inputs(arm), [], 0.0
    for number, stage in enumerate(arm.stages):
        seed = derive_seed(
            repeat.workshop.plan.spec.seed, repeat.number, arm.spec.seeded_as or arm.spec.name, number
        )
        given = dict(stage.spec.published)
        if stage.spec.select and stage.spec.select.control:
            inputs, given[MASK] = _random_mask(inputs, seed)
        search = StageSearch(run, number, inputs)
        results.append(
            await search.best(seed, given, began + seconds_allowed * (number + 1) / len(arm.stages))
        )
        seconds += search.seconds
        if stage is not arm.stages[-1]:
            inputs = await repeat.after(stage, inputs, results[-1].params)
    return results, inputs, seconds


def _random_mask(selected: Inputs, seed: int) -> tuple[Inputs, str]:
    unselected = replace(selected, columns=selected.before_mask)
    drawn = np.random.default_rng(seed).choice(unselected.width(), selected.width(), replace=False)
    return unselected, Mask(unselected.width()).text(drawn)
