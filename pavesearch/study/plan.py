"""Checks arms against the data, and pairs their objects with the specification that is stored."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pavesearch.data import Dataset
from pavesearch.errors import InputError
from pavesearch.features import FeatureSet, create_features
from pavesearch.metrics import METRICS
from pavesearch.models import Model, create_model
from pavesearch.models.blend import Blend
from pavesearch.models.thresholds import Goal
from pavesearch.plugins import format_spec, parse_spec, unknown
from pavesearch.records.spec import ArmSpec, DataSpec, SelectionSpec, StageSpec, StudySpec
from pavesearch.search import Domain, Mask, Search, Space, searcher_name
from pavesearch.search.optimizers.auto import Hints
from pavesearch.search.registry import Searcher
from pavesearch.search.space import whole_number
from pavesearch.study.arms import Arm, Stage
from pavesearch.study.candidates import FEATURE_PREFIX, MASK, model_parameters
from pavesearch.study.racing import DEFAULT_MARGIN
from pavesearch.study.settings import Protocol

TABLE = "table"


@dataclass(frozen=True)
class PlannedStage:
    spec: StageSpec
    model: Model
    searcher: Searcher
    domains: dict[str, Domain]  # the mask is added when the number of columns is known
    planned_trials: int
    hints: Hints
    features: FeatureSet | None = None  # what a member of an ensemble reads

    @cached_property
    def for_workers(self) -> Model:
        return self.model.for_workers()

    def search(self, columns: int, seed: int) -> Search:
        return _search(self.spec, self.searcher, self.domains, columns, seed, self.hints)


@dataclass(frozen=True)
class PlannedArm:
    spec: ArmSpec
    features: FeatureSet | None
    stages: tuple[PlannedStage, ...]


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    spec: StudySpec
    arms: tuple[PlannedArm, ...]


def make_plan(dataset: Dataset, arms: Sequence[Arm], protocol: Protocol) -> Plan:
    names = [arm.name for arm in arms]
    if not names:
        raise InputError("There is nothing to compare: name at least one model and one searcher.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two arms are named {repeated[0]!r}. List each feature set, model and searcher once."
        )
    planned = tuple(_plan_arm(arm, dataset, protocol) for arm in arms)
    spec = StudySpec(
        data=DataSpec(
            kind=dataset.kind, fingerprint=dataset.fingerprint, rows=len(dataset), classes=dataset.classes
        ),
        seed=protocol.seed,
        split=protocol.split,
        test_size=protocol.test_size,
        folds=protocol.folds,
        threads=protocol.threads,
        metric=protocol.metric,
        time_budget=protocol.time_budget,
        repeats=protocol.repeats,
        arms=tuple(arm.spec for arm in planned),
    )
    return Plan(dataset, spec, planned)


def _plan_arm(arm: Arm, dataset: Dataset, protocol: Protocol) -> PlannedArm:
    if not arm.stages:
        raise InputError(f"Arm {arm.name!r} has no stage.")
    if arm.ensemble:
        members = [_plan_member(stage, arm, dataset, protocol) for stage in arm.stages]
        features, stages = members[0].features, (*members, _plan_stage(Stage(Blend()), None, protocol))
    else:
        if any(stage.features for stage in arm.stages):
            raise InputError(f"Arm {arm.name!r}: only the stages of an ensemble have features of their own.")
        features = _features_for(arm, create_model(arm.stages[0].model), dataset)
        stages = tuple(_plan_stage(stage, features, protocol) for stage in arm.stages)
        _check_order(arm.name, stages)
    spec = ArmSpec(
        name=arm.name,
        features=features.spec if features else TABLE,
        features_key=features.key if features else TABLE,
        copies=whole_number("copies", arm.copies, least=0),
        seeded_as=arm.seeded_as,
        ensemble=arm.ensemble,
        threshold=_threshold(arm.threshold, dataset),
        stages=tuple(stage.spec for stage in stages),
    )
    return PlannedArm(spec, features, stages)


def _plan_member(stage: Stage, arm: Arm, dataset: Dataset, protocol: Protocol) -> PlannedStage:
    model = create_model(stage.model)
    own = stage.features or (None if model.images else arm.features)
    features = _features_for(replace(arm, features=own), model, dataset)
    planned = _plan_stage(stage, features, protocol)
    _check_order(arm.name, [planned])
    named = {"features": features.spec, "features_key": features.key} if features else {}
    return replace(planned, spec=planned.spec.model_copy(update=named), features=features)


def _threshold(asked: str | None, dataset: Dataset) -> str | None:
    if asked is None or asked == "none":
        return None
    goal = Goal.parse(asked)
    of = goal.of or dataset.classes[np.bincount(dataset.labels).argmin()]
    if of not in dataset.classes:
        raise unknown("class", of, dataset.classes)
    return str(goal._replace(of=of))


def _features_for(arm: Arm, first: Model, dataset: Dataset) -> FeatureSet | None:
    if dataset.kind == TABLE:
        if first.images or arm.features is not None or arm.copies:
            wanted = f"The model {first.name}" if first.images else "A feature set"
            raise InputError(f"{wanted} needs images, but {dataset.source} is a table of features.")
        return None
    if (chosen := first.images if arm.features is None else arm.features) is None:
        raise InputError(f"Arm {arm.name!r} needs a feature set, since the data are images.")
    features = create_features(chosen)
    if features.tabular == bool(first.images):
        reads = f"pictures, such as {first.images}" if first.images else "columns, such as patterns"
        raise InputError(f"The model {first.name} cannot read {features.spec}: it needs {reads}.")
    return features


def _check_order(arm: str, stages: Sequence[PlannedStage]) -> None:
    for number, stage in enumerate(stages):
        select, before = stage.spec.select, stages[number - 1] if number else None
        tunes_features = any(name.startswith(FEATURE_PREFIX) for name in stage.domains)
        if before and (stage.model.images or tunes_features):
            raise InputError(f"Arm {arm!r}: only the first stage can read images or search feature settings.")
        if select and stage.model.images:
            raise InputError(
                f"Arm {arm!r}: {stage.model.name} reads images, which have no columns to select."
            )
        if select and select.control and not (before and before.spec.select):
            raise InputError(f"Arm {arm!r}: a random mask takes its size from a selection stage before it.")
        if stage is not stages[-1] and not (select or tunes_features or stage.model.embeds):
            raise InputError(f"Arm {arm!r}: stage {number} passes nothing on, so it must be the last.")


def _plan_stage(stage: Stage, features: FeatureSet | None, protocol: Protocol) -> PlannedStage:
    model, metric = create_model(stage.model), stage.metric or protocol.metric
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    domains = _model_domains(stage, model) | _feature_domains(stage, features)
    published = {name: value for name, value in stage.published.items() if name not in model.fixed}
    model.check(model.complete(published))
    select, (searcher, race) = stage.select, _split_off_race(stage.searcher)
    spec = StageSpec(
        model=model.spec,
        model_version=model.version,
        searcher=searcher_name(stage.searcher),
        budget=1 if stage.searcher == "none" else stage.budget or protocol.budget,
        metric=metric,
        space=_as_stored(Space(domains).describe()),
        published=_as_stored(published),
        select=SelectionSpec(
            transfer=select.transfer, weight=select.weight, cap=select.cap, control=select.control
        )
        if select
        else None,
        oversample=stage.oversample,
        race=race,
    )
    # Any number of columns will do to check the searcher's settings.
    planned_trials = _search(spec, searcher, domains, columns=64, seed=0).planned
    return PlannedStage(spec, model, searcher, domains, planned_trials, _hints(model, features))


def _hints(model: Model, features: FeatureSet | None) -> Hints:
    """Starts keep the arm's own feature settings, whose matrix exists already."""
    settings = {FEATURE_PREFIX + name: value for name, value in features.settings.items()} if features else {}
    return Hints(
        [{**start, **settings} for start in model.starts or [model.defaults]],
        lambda candidate: model.cost(model.complete(model_parameters(candidate))),
    )


def _split_off_race(searcher: Searcher) -> tuple[Searcher, float | None]:
    """`race` is a setting of every searcher, but it is the loop that races."""
    if not isinstance(searcher, str):
        return searcher, None
    name, settings = parse_spec(searcher)
    race = settings.pop("race", name == "auto")
    if not (isinstance(race, int | float) and 0 <= race <= 100):
        raise InputError(f"race must be true, false, or a number of standard errors up to 100; got {race!r}.")
    margin = (DEFAULT_MARGIN if race else None) if isinstance(race, bool) else float(race)
    return format_spec(name, settings), margin


def _model_domains(stage: Stage, model: Model) -> dict[str, Domain]:
    if stage.select and not stage.select.joint:
        return {}
    if stage.space is None:
        return model.space()
    for name, domain in Space(stage.space).items():
        if name not in model.defaults:
            raise unknown(f"{model.name} parameter", name, model.defaults)
        for value in domain.levels(16):
            model.check(model.complete({name: value}))
    return {name: domain for name, domain in stage.space.items() if name not in model.fixed}


def _feature_domains(stage: Stage, features: FeatureSet | None) -> dict[str, Domain]:
    if not stage.feature_space:
        return {}
    if features is None:
        raise InputError("A table has no feature settings to search.")
    domains = features.space() if stage.feature_space is True else stage.feature_space
    for name, domain in Space(domains).items():
        for value in domain.levels(16):
            features.with_settings(**{name: value})
    return {FEATURE_PREFIX + name: domain for name, domain in domains.items()}


def _search(
    spec: StageSpec,
    searcher: Searcher,
    domains: dict[str, Domain],
    columns: int,
    seed: int,
    hints: Hints | None = None,
) -> Search:
    mask = {MASK: Mask(columns, spec.select.cap, spec.select.transfer)} if spec.select else {}
    return Search(searcher, domains | mask, budget=spec.budget, seed=seed, hints=hints)


def _as_stored(values: dict) -> dict:
    try:
        stored = json.loads(json.dumps(values, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"Parameter values must be numbers, text, booleans or None: {error}.") from error
    return stored
