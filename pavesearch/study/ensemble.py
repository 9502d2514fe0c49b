"""An arm whose stages are searched side by side, and then blended on their scores for held-out rows."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pavesearch.models.blend import choose_blend, stack
from pavesearch.records import TEST
from pavesearch.records.runs import StageResult
from pavesearch.study.repeat import Inputs, tested
from pavesearch.study.stage_search import RunContext, Searched, StageSearch

T = TypeVar("T")


@dataclass(frozen=True)
class _Member:
    inputs: Inputs
    result: StageResult
    scores: np.ndarray  # for all rows; those of the test rows are filled in if the blend wants the member
    seconds: float


async def search_ensemble(run: RunContext, deadline: float) -> Searched:
    repeat, last = run.repeat, len(run.arm.stages) - 1
    dataset, training = repeat.workshop.plan.dataset, repeat.fold_of != TEST
    members = await _all(_search_member(run, number, deadline) for number in range(last))
    if recorded := run.recorded.get(last):  # on a GPU, members fitted again would give other weights
        blend = recorded[0]["params"]
    else:
        held_out = stack([member.scores[training] for member in members])
        blend = await asyncio.to_thread(
            choose_blend, held_out, dataset.labels[training], len(dataset.classes)
        )

    seconds, size = sum(member.seconds for member in members), 0
    chosen = [(members[number], run.arm.stages[number]) for number in np.flatnonzero(blend["weights"])]
    fits = await _all(tested(repeat.scorer(stage, each.inputs), each.result.params) for each, stage in chosen)
    for (member, _), (fit, fit_seconds) in zip(chosen, fits, strict=True):
        member.scores[~training] = fit.scores
        seconds, size = seconds + fit_seconds, size + fit.size

    matrix = await repeat.workshop.matrices.of_table(stack([member.scores for member in members]))
    inputs = Inputs(matrix, None, 0, [])
    search = StageSearch(run, last, inputs)
    widest = max(member.result.feature_count for member, _ in chosen)
    blended = (await search.best(blend, deadline)).model_copy(update={"feature_count": widest})
    results = [*(member.result for member in members), blended]
    return Searched(results, inputs, seconds + search.seconds, size)


async def _search_member(run: RunContext, number: int, deadline: float) -> _Member:
    repeat, stage = run.repeat, run.arm.stages[number]
    inputs = await repeat.workshop.first_inputs(stage.features, run.arm.spec.copies)
    scorer, search = repeat.scorer(stage, inputs), StageSearch(run, number, inputs)
    if stage.spec.searcher == "none":  # first, because these fits answer its one trial too
        await repeat.held_out(scorer, stage.spec.published, repeat.folds)
    result = await search.best(dict(stage.spec.published), deadline)
    scores, seconds = await repeat.held_out(scorer, result.params, repeat.folds)
    return _Member(inputs, result, scores.copy(), search.seconds + seconds)


async def _all(steps: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but a failure leaves no step running, and cancels none that another run may share."""
    results = []
    for result in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results
