"""One train/test split, and what its runs share: problems, their scores and learnt features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pavesearch.cluster.session import Session
from pavesearch.cluster.store import Matrix
from pavesearch.cluster.units import EngineName, Job
from pavesearch.cluster.worker import Outcome
from pavesearch.errors import StudyError
from pavesearch.features import FeatureSet
from pavesearch.hashing import array_key, derive_seed, stable_key
from pavesearch.records import TEST
from pavesearch.study.candidates import MASK, Candidate, feature_settings, kept_columns
from pavesearch.study.images import Images
from pavesearch.study.matrices import Matrices
from pavesearch.study.plan import Plan, PlannedStage
from pavesearch.study.problem import Problem, Tested
from pavesearch.study.scorer import Scorer
from pavesearch.study.settings import Venue


class RunError(StudyError):
    """One run cannot finish. The others go on."""


@dataclass(frozen=True)
class Inputs:
    """What a stage works on: the arm's features, as the stages before have left them."""

    matrix: Matrix
    features: FeatureSet | None  # None for a table, and for learnt features
    copies: int
    names: list[str]  # of the matrix's columns
    columns: np.ndarray | None = None  # those still in use; None is all
    before_mask: np.ndarray | None = None  # those in use before the last selection
    learnt: bool = False  # a network made them, and has seen the labels of all folds but the first

    def width(self, candidate: Candidate | None = None) -> int:
        columns = kept_columns(self.columns, candidate or {})
        return int(np.prod(self.matrix.shape[1:])) if columns is None else len(columns)


class Workshop:
    """What every run of a study uses."""

    def __init__(self, plan: Plan, venue: Venue, session: Session, say: Callable[[str], None]) -> None:
        self.plan, self.venue, self.session, self.say = plan, venue, session, say
        self.matrices = Matrices(
            session, venue.row_cache, Images(plan.dataset.paths, plan.dataset.digests), say
        )

    async def first_inputs(self, features: FeatureSet | None, copies: int) -> Inputs:
        dataset = self.plan.dataset
        if features is None:
            assert dataset.table is not None
            return Inputs(await self.matrices.of_table(dataset.table), None, 0, list(dataset.columns))
        matrix = await self.matrices.of_features(features, copies)
        return Inputs(
            matrix, features, copies, features.column_names(matrix.shape[1]) if features.tabular else []
        )


class Repeat:
    def __init__(self, workshop: Workshop, number: int, fold_of: np.ndarray) -> None:
        self.workshop, self.number, self.fold_of = workshop, number, fold_of
        self.folds = tuple(range(fold_of.max() + 1))
        dataset = workshop.plan.dataset
        training = fold_of != TEST
        self._labels = np.where(training, dataset.labels, -1)
        # Numbered by their first training row, so that not even the numbering depends on test rows.
        _, first, group = np.unique(dataset.groups[training], return_index=True, return_inverse=True)
        self._groups = np.full(len(dataset), -1)
        self._groups[training] = first[group]
        self._key = stable_key(*map(array_key, (fold_of, self._labels, self._groups)))
        self._scorers: dict[tuple[str, str], Scorer] = {}

    def scorer(self, stage: PlannedStage, inputs: Inputs) -> Scorer:
        plan, venue, session = self.workshop.plan, self.workshop.venue, self.workshop.session
        model, threads, seed = stage.model, plan.spec.threads, derive_seed(plan.spec.seed, self.number)
        columns = None if inputs.columns is None else inputs.columns.tolist()
        facts = stage.spec.model_dump(include={"model", "model_version", "metric", "oversample"})
        key = stable_key(self._key, facts, columns, inputs.copies, seed, threads)

        async def matrix_for(candidate: Candidate) -> Matrix:
            if inputs.features and (settings := feature_settings(candidate)):
                return await self.workshop.matrices.of_features(
                    inputs.features.with_settings(**settings), inputs.copies
                )
            return inputs.matrix

        if (key, inputs.matrix.key) not in self._scorers:
            problem = Problem(
                key=key,
                model=stage.for_workers,
                metric=stage.spec.metric,
                classes=len(plan.dataset.classes),
                labels=self._labels,
                groups=self._groups,
                fold_of=self.fold_of,
                columns=inputs.columns,
                copies=inputs.copies,
                oversample=stage.spec.oversample,
                seed=seed,
                threads=threads,
            )
            engine: EngineName = model.engine if venue.engine == "auto" else venue.engine  # type: ignore[assignment]
            needs = session.needs(threads, model.gpus)
            job = Job(key, problem, needs, engine, lanes=model.lanes if needs.gpus else 1)
            folds = self.folds[:1] if model.single_split or inputs.learnt else self.folds
            self._scorers[key, inputs.matrix.key] = Scorer(session, job, folds, matrix_for, venue.trial_limit)
        return self._scorers[key, inputs.matrix.key]

    async def after(self, stage: PlannedStage, inputs: Inputs, best: Candidate) -> Inputs:
        """What a stage passes on, now that it has chosen."""
        if stage.model.embeds:
            return await self._learnt_inputs(self.scorer(stage, inputs), inputs, best)
        if inputs.features and (settings := feature_settings(best)):
            inputs = await self.workshop.first_inputs(
                inputs.features.with_settings(**settings), inputs.copies
            )
        if MASK in best:
            inputs = replace(inputs, columns=kept_columns(inputs.columns, best), before_mask=inputs.columns)
        return inputs

    async def held_out(
        self, scorer: Scorer, best: Candidate, folds: Sequence[int]
    ) -> tuple[np.ndarray, float]:
        """Class scores for the rows of these folds, each from a fit without it; 0 for other rows.

        Also gives the seconds that no trial has been charged with.
        """
        key, cache = await scorer.key_of(f"held out {folds}", best), self.workshop.matrices.cache

        async def fit() -> Outcome:
            # Cached, so that resuming repeats none of these fits.
            if (cached := cache.read(key, [key])[0]) is not None:
                return Outcome(cached[0], 0.0)
            outcomes, seconds = await scorer.hold_out(best, folds)
            scores = np.zeros((len(self.fold_of), len(self.workshop.plan.dataset.classes)))
            for fold, outcome in zip(folds, outcomes, strict=True):
                if outcome.error:
                    return outcome
                scores[self.fold_of == fold] = outcome.value[0].scores
            cache.write(key, [key], scores[None])
            return Outcome(scores, seconds)

        return _required(await scorer.once(key, fit), "a fit that scores held-out rows")

    async def learnt(
        self, scorer: Scorer, inputs: Inputs, best: Candidate, *, with_network: bool = False
    ) -> tuple[np.ndarray, bytes]:
        """A network's features of all rows, and the network, which a saved model may need."""
        key, cache = await scorer.key_of("embedding", best), self.workshop.matrices.cache
        rows = [f"{row:032x}" for row in range(inputs.matrix.shape[0])]
        # From the cache if possible: on a GPU, a second fit would give a resumed search other numbers.
        learnt, missing = cache.read(key, rows)
        if learnt is not None and not len(missing):
            if not with_network:
                return learnt, b""
            if (held := cache.read(f"{key}-network", [array_key(learnt)])[0]) is not None:
                return learnt, held.tobytes()
        (values, network), _ = _required(await scorer.embed(best), "fitting its best network")
        cache.write(f"{key}-network", [array_key(values)], np.frombuffer(network, np.uint8)[None])
        cache.write(key, rows, values)
        return values, network

    async def _learnt_inputs(self, scorer: Scorer, inputs: Inputs, best: Candidate) -> Inputs:
        async def build() -> np.ndarray:
            return (await self.learnt(scorer, inputs, best))[0]

        matrix = await self.workshop.session.store.matrix(await scorer.key_of("embedding", best), build)
        names = [f"learnt_{column}" for column in range(matrix.shape[1])]
        return Inputs(matrix, None, inputs.copies, names, learnt=True)


async def tested(scorer: Scorer, best: Candidate) -> tuple[Tested, float]:
    return _required(await scorer.test(best), "its final fit")


def _required(outcome: Outcome, work: str) -> tuple[Any, float]:
    if outcome.error:
        raise RunError(f"{work} failed: {outcome.error}")
    return outcome.value, outcome.seconds
