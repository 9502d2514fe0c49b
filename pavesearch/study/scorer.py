"""Turns candidates into units of work, and never has the same one done twice."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import orjson

from pavesearch.cluster.session import Session
from pavesearch.cluster.store import Matrix
from pavesearch.cluster.units import Job, Unit
from pavesearch.cluster.worker import Outcome
from pavesearch.errors import InputError
from pavesearch.hashing import stable_key
from pavesearch.models.base import Curves
from pavesearch.study.candidates import Candidate
from pavesearch.study.matrices import ExtractionError
from pavesearch.study.problem import FoldScore

T = TypeVar("T")

# A fold that takes longer is a unit of its own, so that a small population still fills a large cluster.
_SPREAD_SECONDS = 0.03


class Score(NamedTuple):
    value: float  # NaN if it failed
    seconds: float
    size: int = 0
    error: str | None = None
    curves: Curves | None = None


def candidate_key(candidate: Candidate) -> bytes:
    return orjson.dumps(candidate, option=orjson.OPT_SORT_KEYS)


class Scorer:
    """One problem, shared by every arm of a repeat that poses it."""

    def __init__(
        self,
        session: Session,
        job: Job,
        folds: Sequence[int],
        matrix_for: Callable[[Candidate], Awaitable[Matrix]],
        trial_limit: float,
    ) -> None:
        self.folds = tuple(folds)
        self._session, self._job, self._matrix_for, self._trial_limit = session, job, matrix_for, trial_limit
        self._memo: dict[Hashable, Any] = {}

    def remember(self, candidate: Candidate, score: Score) -> object:
        return self._memo.setdefault((candidate_key(candidate), self.folds), score)

    async def score(self, candidate: Candidate, folds: tuple[int, ...] | None = None) -> Score:
        """The mean over these folds, or over all."""
        chosen = folds or self.folds
        return await self.once((candidate_key(candidate), chosen), lambda: self._validate(candidate, chosen))

    async def test(self, candidate: Candidate) -> Outcome:
        return await self.once(("test", candidate_key(candidate)), lambda: self._final("test", candidate))

    async def keep(self, candidate: Candidate) -> Outcome:
        return await self._final("keep", candidate)

    async def embed(self, candidate: Candidate) -> Outcome:
        return await self._final("embed", candidate)

    async def hold_out(self, candidate: Candidate, folds: Sequence[int]) -> tuple[list[Outcome], float]:
        """A fit for each fold, the problem's own among them; and the seconds that belong to no trial.

        A candidate that has no score yet gets it from these fits.
        """
        matrix, limit = await self._matrix_for(candidate), self._trial_limit / len(self.folds)
        running = [
            self._session.run(Unit(self._job, "hold_out", (candidate, fold), matrix, limit)) for fold in folds
        ]
        outcomes = [await outcome for outcome in running]
        score = _combined([outcomes[folds.index(fold)] for fold in self.folds])
        charged = score.seconds if self.remember(candidate, score) is score else 0
        return outcomes, sum(outcome.seconds for outcome in outcomes) - charged

    async def key_of(self, product: str, candidate: Candidate) -> str:
        """Names what a candidate's fits yield. It covers the training rows, their labels and the seed."""
        return stable_key(product, self._job.key, (await self._matrix_for(candidate)).key, candidate)

    async def once(self, key: Hashable, compute: Callable[[], Awaitable[T]]) -> T:
        if (known := self._memo.get(key)) is not None:
            return await asyncio.shield(known) if isinstance(known, asyncio.Future) else known
        waiting = self._memo[key] = asyncio.get_running_loop().create_future()
        try:
            result = self._memo[key] = await compute()
            waiting.set_result(result)
            return result
        finally:
            waiting.cancel()  # if it is not done, the whole study is ending

    async def _final(self, method: str, candidate: Candidate) -> Outcome:
        matrix = await self._matrix_for(candidate)
        return await self._session.run(Unit(self._job, method, (candidate,), matrix, self._trial_limit))

    async def _validate(self, candidate: Candidate, chosen: tuple[int, ...]) -> Score:
        try:
            matrix = await self._matrix_for(candidate)
        except (ExtractionError, InputError) as error:
            return Score(math.nan, 0, error=str(error))
        job = self._job
        spread = job.engine == "batch" and (job.pace is None or job.pace > _SPREAD_SECONDS)
        limit = self._trial_limit / len(self.folds)
        running = [
            self._session.run(
                Unit(job, "validate", (candidate, folds), matrix, limit * len(folds), len(folds))
            )
            for folds in ([(fold,) for fold in chosen] if spread else [chosen])
        ]
        return _combined([await outcome for outcome in running])


def _combined(outcomes: list[Outcome]) -> Score:
    seconds = round(sum(outcome.seconds for outcome in outcomes), 6)
    if error := next((outcome.error for outcome in outcomes if outcome.error), None):
        return Score(math.nan, seconds, error=error)
    folds: list[FoldScore] = [fold for outcome in outcomes for fold in outcome.value]
    value = math.fsum(fold.score for fold in folds) / len(folds)
    return Score(
        value, seconds, sum(fold.size for fold in folds) // len(folds), None, folds[0].curves or None
    )
