"""The model that a study leaves behind: its best arm, fitted on all the data."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from pavesearch.errors import InputError
from pavesearch.features import FeatureSet, create_features
from pavesearch.hashing import stable_key
from pavesearch.metrics import per_class_metrics
from pavesearch.models import MODELS, Estimator, Model, create_model
from pavesearch.models.blend import Blend
from pavesearch.models.thresholds import Goal
from pavesearch.plugins import unknown
from pavesearch.predict import saved
from pavesearch.predict.card import Card, Evidence, PatchSizes
from pavesearch.predict.familiarity import Familiarity, image_marks, row_marks
from pavesearch.predict.feature_parts import record_features
from pavesearch.predict.pipeline import Pipeline
from pavesearch.records.folder import StudyFolder
from pavesearch.records.runs import RunResult
from pavesearch.records.spec import ArmSpec, StageSpec, StudyFile
from pavesearch.search.optimizers.auto import Hints
from pavesearch.study.candidates import MASK
from pavesearch.study.plan import TABLE, Plan, PlannedArm, PlannedStage

if TYPE_CHECKING:
    from pavesearch.study.repeat import Workshop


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
        from pavesearch.study.refit import Refit

        if not (choice := self._due or self.due()):
            return
        assert choice.planned
        dataset, thresholds = self._plan.dataset, choice.run.thresholds
        (first, *others), steps, members = await Refit(
            workshop, choice.planned, choice.run, self._folder
        ).fit()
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
                | ({"features": stage.features} if stage.features else {})
                for stage, result in zip(choice.spec.stages, choice.run.stages, strict=True)
            ),
            classes=dataset.classes,
            thresholds=thresholds,
            threshold_goal=choice.spec.threshold,
            features=record_features(first.features) if first.features else (),
            other_features=tuple(record_features(other.features) for other in others if other.features),
            columns=tuple(columns),
            patches=patches,
            data=Path(dataset.source).name,
            class_counts=tuple(np.bincount(dataset.labels, minlength=len(dataset.classes)).tolist()),
            grouping=dataset.grouping,
            evidence=choice.evidence,
            versions=self._versions,
        )
        saved.save(
            self._file, card, Pipeline(tuple(steps), familiarity, np.unique(seen), members, thresholds)
        )
        self._announce(choice)

    def _announce(self, choice: Choice) -> None:
        self._say(f"Saved as {self._file.name}: arm {choice.spec.name}")
        if choice.spec.threshold and (goal := Goal.parse(choice.spec.threshold)).of:
            label, found = self._plan.dataset.classes.index(goal.of), choice.evidence
            self._say(
                f"Tuned for {goal.in_words()}, it had a test recall of {found.recall[label]:.3f} "
                f"and a precision of {found.precision[label]:.3f}."
            )

    def _ranking(self) -> list[Choice]:
        """Best first, by cross-validation on the repeats that the arms share. No test score is consulted."""
        runs: dict[str, dict[int, RunResult]] = {}
        for run in self._folder.read_runs():
            runs.setdefault(run.arm, {})[run.repeat] = run
        wanted = set(range(self._plan.spec.repeats))
        arms = [arm for arm in self._study.spec.arms if runs.get(arm.name, {}).keys() >= wanted]
        shared = set.intersection(*(set(runs[arm.name]) for arm in arms))

        recalls = {arm.spec.threshold for arm in self._plan.arms}
        recalls = set() if recalls & {None, "f1"} else recalls

        def standing(choice: Choice) -> tuple[bool, bool, bool, bool, float]:
            last, own = choice.spec.stages[-1], runs[choice.spec.name]
            score = fmean(
                self._cv_score(choice.spec, choice.planned, own[n]) for n in shared & own.keys() or own
            )
            return (
                choice.spec.name == self._keep,
                # A recall is bought with the metric, so an arm without that goal would always win.
                not recalls or choice.spec.threshold in recalls,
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
        key = stable_key(
            study,
            arm.model_dump(exclude_defaults=True),
            [stage.params for stage in run.stages],
            split,
            run.thresholds,
        )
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
    own_stages = arm.stages[:-1] if arm.ensemble else arm.stages
    if ".py:" in arm.features or any(".py:" in (stage.features or "") for stage in arm.stages):
        return None
    if any(stage.model.partition(":")[0] not in MODELS for stage in own_stages):
        return None
    try:
        models = [create_model(stage.model) for stage in own_stages] + [Blend()] * arm.ensemble
        stages = tuple(
            PlannedStage(stage, model, "none", {}, 0, Hints(), _same_features(stage))
            for stage, model in zip(arm.stages, models, strict=True)
        )
        planned = PlannedArm(arm, _same_features(arm), stages)
    except InputError:
        return None
    return planned if all(stage.model.version == stage.spec.model_version for stage in stages) else None


def _same_features(stored: ArmSpec | StageSpec) -> FeatureSet | None:
    if stored.features is None or stored.features == TABLE:
        return None
    if (features := create_features(stored.features)).key != stored.features_key:
        raise InputError(f"{stored.features} has changed.")
    return features
