"""The model that a study leaves behind: its best arm, fitted on all the data."""

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from pavesearch.errors import InputError, StudyError
from pavesearch.features import FeatureSet, create_features
from pavesearch.hashing import stable_key
from pavesearch.metrics import per_class_metrics
from pavesearch.models import MODELS, Estimator, Model, create_model
from pavesearch.plugins import unknown
from pavesearch.predict import saved
from pavesearch.predict.card import Card, Evidence, PatchSizes
from pavesearch.predict.familiarity import Familiarity, image_marks, row_marks
from pavesearch.predict.feature_parts import record_features
from pavesearch.predict.packing import Packed
from pavesearch.predict.pipeline import Pipeline, Step
from pavesearch.records.folder import StudyFolder
from pavesearch.records.runs import RunResult
from pavesearch.records.spec import ArmSpec, StudyFile
from pavesearch.search.optimizers.auto import Hints
from pavesearch.study.candidates import MASK, Candidate, feature_settings, kept_columns
from pavesearch.study.plan import TABLE, Plan, PlannedArm, PlannedStage

if TYPE_CHECKING:
    from pavesearch.study.repeat import Inputs, Repeat, Workshop

_EVERY_ROW = -1  # stands where a repeat's number would, and so gives the final fit a seed of its own


@dataclass(frozen=True)
class Choice:
    """An arm, and the run whose parameters the final fit takes."""

    spec: ArmSpec
    planned: PlannedArm | None  # None if only an earlier command had its code
    run: RunResult
    evidence: Evidence
    key: str


class FinalModel:
    def __init__(
        self,
        plan: Plan,
        study: StudyFile,
        folder: StudyFolder,
        keep: str | None,
        versions: dict[str, str],
        say: Callable[[str], None],
    ) -> None:
        self._plan, self._study, self._folder, self._keep, self._say = plan, study, folder, keep, say
        self._file, self._versions = folder.path / saved.FILE_NAME, versions
        self._due: Choice | None = None
        if keep is not None:
            names = [arm.spec.name for arm in plan.arms] + [run.arm for run in folder.read_runs()]
            if keep not in names:
                raise unknown("arm to keep", keep, dict.fromkeys(names))

    def due(self) -> Choice | None:
        """What must be fitted, once the runs are finished. If nothing, the card is brought up to date."""
        card = None
        with suppress(InputError):  # missing or damaged
            packed, card = saved.read_packed(self._file), saved.read_card(self._file)
        for place, choice in enumerate(self._ranking()):
            if card and card.key == choice.key:
                if card.evidence != choice.evidence:
                    saved.save(self._file, card.model_copy(update={"evidence": choice.evidence}), packed)
                self._announce(choice)
                return None
            if choice.planned and all(_storable(stage.model) for stage in choice.planned.stages):
                self._due = choice
                return choice
            if not place:
                why = "only pickle could store its model" if choice.planned else "this command lacks its code"
                self._say(f"Arm {choice.spec.name} is not saved: it is your own, and {why}.")
        return None

    async def complete(self, workshop: "Workshop") -> None:
        if not (choice := self._due or self.due()):
            return
        dataset = self._plan.dataset
        first, steps = await _Refit(workshop, choice, self._folder).steps()
        columns, familiarity, patches = [], None, None
        if first.features:
            familiarity = Familiarity.fit(await first.matrix.read(), dataset.groups)
            seen = image_marks(dataset.digests)
            smallest, median, largest = np.quantile(dataset.sizes, [0, 0.5, 1], 0, method="nearest").tolist()
            patches = PatchSizes(median=median, smallest=smallest, largest=largest)
        else:  # a later table needs only the columns that are read
            columns = steps[0].read(np.array([dataset.columns]))[0].tolist()
            seen = row_marks(steps[0].read(dataset.table))
            steps[0] = replace(steps[0], columns=None)
        card = Card(
            key=choice.key,
            arm=choice.spec.name,
            stages=tuple(
                {"model": stage.model, "params": result.params}
                for stage, result in zip(choice.spec.stages, choice.run.stages, strict=True)
            ),
            classes=dataset.classes,
            features=record_features(first.features) if first.features else (),
            columns=tuple(columns),
            patches=patches,
            data=Path(dataset.source).name,
            class_counts=tuple(np.bincount(dataset.labels, minlength=len(dataset.classes)).tolist()),
            grouping=dataset.grouping,
            evidence=choice.evidence,
            versions=self._versions,
        )
        saved.save(self._file, card, Pipeline(tuple(steps), familiarity, np.unique(seen)))
        self._announce(choice)

    def _announce(self, choice: Choice) -> None:
        self._say(f"Saved as {self._file.name}: arm {choice.spec.name}")

    def _ranking(self) -> list[Choice]:
        """Best first, by cross-validation on the repeats that the arms share. No test score is consulted."""
        runs: dict[str, dict[int, RunResult]] = {}
        for run in self._folder.read_runs():
            runs.setdefault(run.arm, {})[run.repeat] = run
        wanted = set(range(self._plan.spec.repeats))
        arms = [arm for arm in self._study.spec.arms if runs.get(arm.name, {}).keys() >= wanted]
        shared = set.intersection(*(set(runs[arm.name]) for arm in arms))

        def standing(choice: Choice) -> tuple[bool, bool, bool, float]:
            last, own = choice.spec.stages[-1], runs[choice.spec.name]
            score = fmean(
                self._cv_score(choice.spec, choice.planned, own[n]) for n in shared & own.keys() or own
            )
            return (
                choice.spec.name == self._keep,
                not choice.spec.is_control,
                last.metric == self._study.spec.metric,
                score,
            )

        arms += [arm for arm in self._study.spec.arms if arm.name == self._keep and arm not in arms]
        choices = [self._choice(arm, [run for _, run in sorted(runs[arm.name].items())]) for arm in arms]
        return sorted(choices, key=standing, reverse=True)

    def _choice(self, arm: ArmSpec, runs: list[RunResult]) -> Choice:
        planned = next((each for each in self._plan.arms if each.spec.name == arm.name), None) or _rebuilt(
            arm
        )
        scores = [self._cv_score(arm, planned, run) for run in runs]
        run = runs[int(np.argmax(scores))]
        pooled = per_class_metrics(np.sum([each.confusion for each in runs], axis=0))
        evidence = Evidence(
            repeats=len(runs),
            metric=arm.stages[-1].metric,
            cv_score=fmean(scores),
            recall=tuple(pooled["recall"].tolist()),
            precision=tuple(pooled["precision"].tolist()),
        )
        study = self._study.spec.model_dump(include={"data", "seed", "threads"})
        split = run.repeat if len(arm.stages) > 1 else None  # a network may be that repeat's own
        key = stable_key(study, arm.model_dump(), [stage.params for stage in run.stages], split)
        return Choice(arm, planned, run, evidence, key)

    def _cv_score(self, arm: ArmSpec, planned: PlannedArm | None, run: RunResult) -> float:
        """The last stage's metric, without a selection's reward for dropping columns."""
        select, result = arm.stages[-1].select, run.stages[-1]
        if not (select and select.weight):
            return result.cv_score
        # A mask is written in whole bytes; the names, where they are known, give its exact width.
        bits = 4 * len(result.params[MASK])
        names = planned.features.columns() if planned and planned.features else self._plan.dataset.columns
        width = len(names) if names and bits - 8 < len(names) <= bits else bits
        return (result.cv_score - (1 - select.weight) * (1 - result.feature_count / width)) / select.weight


def _storable(model: Model) -> bool:
    return type(model).fit.__module__.startswith("pavesearch.") and not isinstance(model, Estimator)


def _rebuilt(arm: ArmSpec) -> PlannedArm | None:
    """An earlier command's arm, if it is all built in. No file that the folder names is imported."""
    if ".py:" in arm.features or any(stage.model.partition(":")[0] not in MODELS for stage in arm.stages):
        return None
    try:
        features = None if arm.features == TABLE else create_features(arm.features)
        stages = tuple(
            PlannedStage(stage, create_model(stage.model), "none", {}, 0, Hints()) for stage in arm.stages
        )
    except InputError:
        return None
    same = all(stage.model.version == stage.spec.model_version for stage in stages)
    same = same and (features.key if features else TABLE) == arm.features_key
    return PlannedArm(arm, features, stages) if same else None


class _Refit:
    """Walks the arm's stages with the choices that one run made, and searches nothing."""

    def __init__(self, workshop: "Workshop", choice: Choice, folder: StudyFolder) -> None:
        from pavesearch.study.repeat import Repeat

        assert choice.planned
        self._workshop, self._arm, self._run = workshop, choice.planned, choice.run
        # No row is a test row, and none is in the first fold, which a network would leave out.
        self._everything = Repeat(workshop, _EVERY_ROW, np.ones(len(workshop.plan.dataset), np.int16))
        self._original = Repeat(workshop, choice.run.repeat, folder.read_splits()[choice.run.repeat])

    async def steps(self) -> tuple["Inputs", list[Step]]:
        """What the first step reads, and the steps."""
        stages, steps = self._arm.stages, []
        features: FeatureSet | None = self._arm.features
        if features and (settings := feature_settings(self._run.stages[0].params)):
            first = await self._workshop.inputs_from(
                features.with_settings(**settings), self._arm.spec.copies
            )
        else:
            first = await self._workshop.first_inputs(self._arm)
        inputs = first
        for number, (stage, result) in enumerate(zip(stages, self._run.stages, strict=True)):
            if stage.spec.select and stage.spec.select.control:
                inputs = replace(inputs, columns=inputs.before_mask)
            columns = kept_columns(inputs.columns, result.params)
            if stage is stages[-1]:
                fitted, _, error = await self._everything.scorer(stage, inputs).keep(result.params)
                self._require(error)
                steps.append(Step(columns, fitted))
            elif stage.model.embeds:
                # A mask picks among one network's features, and means nothing to a network trained anew.
                masked = any(later.spec.select for later in stages[number + 1 :])
                source = self._original if masked else self._everything
                inputs, network = await self._learnt(source, stage, inputs, result.params)
                steps.append(Step(columns, network))
            else:
                inputs = await self._everything.after(stage, inputs, result.params)
        return first, steps

    async def _learnt(
        self, repeat: "Repeat", stage: PlannedStage, inputs: "Inputs", best: Candidate
    ) -> tuple["Inputs", Packed]:
        """A network, and the features of that very network."""
        from pavesearch.study.repeat import Inputs

        rows, network = await repeat.learnt(repeat.scorer(stage, inputs), inputs, best, with_network=True)
        self._require(None if network else "its network cannot be stored")
        matrix = await self._workshop.matrices.of_table(rows)
        return Inputs(matrix, None, inputs.copies, [], learnt=True), Packed.read(io.BytesIO(network))

    def _require(self, error: str | None) -> None:
        if error:
            raise StudyError(f"Fitting arm {self._arm.spec.name} on all the data failed: {error}")
