"""Fitting an arm on all the data, with the choices that one of its runs made. Nothing is searched."""

import asyncio
import io
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pavesearch.errors import StudyError
from pavesearch.features import FeatureSet
from pavesearch.models.blend import FittedBlend
from pavesearch.predict.packing import Packed
from pavesearch.predict.pipeline import Member, Step
from pavesearch.records.folder import StudyFolder
from pavesearch.records.runs import RunResult
from pavesearch.study.candidates import Candidate, feature_settings, kept_columns
from pavesearch.study.plan import PlannedArm, PlannedStage
from pavesearch.study.repeat import Inputs, Repeat, Workshop

_EVERY_ROW = -1  # stands where a repeat's number would, and so gives the final fit a seed of its own


class Refitted(NamedTuple):
    sources: list[Inputs]  # what it reads; more than one only if an ensemble's members differ in that
    steps: list[Step]
    members: tuple[Member, ...] = ()


class Refit:
    def __init__(self, workshop: Workshop, arm: PlannedArm, run: RunResult, folder: StudyFolder) -> None:
        self._workshop, self._arm, self._run = workshop, arm, run
        # No row is a test row, and none is in the first fold, which a network would leave out.
        self._everything = Repeat(workshop, _EVERY_ROW, np.ones(len(workshop.plan.dataset), np.int16))
        self._original = Repeat(workshop, run.repeat, folder.read_splits()[run.repeat])

    async def fit(self) -> Refitted:
        return await (self._side_by_side() if self._arm.spec.ensemble else self._in_turn())

    async def _in_turn(self) -> Refitted:
        stages, steps = self._arm.stages, []
        inputs = first = await self._inputs(self._arm.features, self._run.stages[0].params)
        for number, (stage, result) in enumerate(zip(stages, self._run.stages, strict=True)):
            if stage.spec.select and stage.spec.select.control:
                inputs = replace(inputs, columns=inputs.before_mask)
            if stage is stages[-1]:
                steps.append(await self._final(stage, inputs, result.params))
            elif stage.model.embeds:
                # A mask picks among one network's features, and means nothing to a network trained anew.
                masked = any(later.spec.select for later in stages[number + 1 :])
                source = self._original if masked else self._everything
                inputs, network = await self._learnt(source, stage, inputs, result.params)
                steps.append(Step(None, network))
            else:
                inputs = await self._everything.after(stage, inputs, result.params)
        return Refitted([first], steps)

    async def _side_by_side(self) -> Refitted:
        weights, biases = (np.array(self._run.stages[-1].params[name]) for name in ("weights", "biases"))
        sources: dict[str, Inputs] = {}
        places, fits = [], []
        for number in np.flatnonzero(weights):
            stage, best = self._arm.stages[number], self._run.stages[number].params
            inputs = await self._inputs(stage.features, best)
            sources[inputs.matrix.key] = inputs
            places.append(list(sources).index(inputs.matrix.key))
            fits.append(self._final(stage, inputs, best))
        members = tuple(map(Member, places, await asyncio.gather(*fits)))
        return Refitted(
            list(sources.values()), [Step(None, FittedBlend(weights[weights > 0], biases))], members
        )

    async def _inputs(self, features: FeatureSet | None, best: Candidate) -> Inputs:
        if features and (settings := feature_settings(best)):
            features = features.with_settings(**settings)
        return await self._workshop.first_inputs(features, self._arm.spec.copies)

    async def _final(self, stage: PlannedStage, inputs: Inputs, best: Candidate) -> Step:
        fitted, _, error = await self._everything.scorer(stage, inputs).keep(best)
        self._require(error)
        return Step(kept_columns(inputs.columns, best), fitted)

    async def _learnt(
        self, repeat: Repeat, stage: PlannedStage, inputs: Inputs, best: Candidate
    ) -> tuple[Inputs, Packed]:
        """A network, and the features of that very network."""
        rows, network = await repeat.learnt(repeat.scorer(stage, inputs), inputs, best, with_network=True)
        self._require(None if network else "its network cannot be stored")
        matrix = await self._workshop.matrices.of_table(rows)
        return Inputs(matrix, None, inputs.copies, [], learnt=True), Packed.read(io.BytesIO(network))

    def _require(self, error: str | None) -> None:
        if error:
            raise StudyError(f"Fitting arm {self._arm.spec.name} on all the data failed: {error}")
