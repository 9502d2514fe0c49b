"""A recipe, and how a user's flags override it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pavesearch.data import Dataset
from pavesearch.features import create_features
from pavesearch.models import Model, create_model
from pavesearch.plugins import format_spec, parse_spec
from pavesearch.search import searcher_name
from pavesearch.search.registry import Searcher
from pavesearch.study.arms import Arm, Features, Stage, cross
from pavesearch.study.settings import Protocol


@dataclass(frozen=True)
class Recipe:
    protocol: Protocol
    arms: Callable[[Dataset], list[Arm]]  # given the data, because a table has no network arms

    def arms_for(
        self,
        dataset: Dataset,
        *,
        features: Sequence[Features] | None,
        models: Sequence[str | Model] | None,
        searchers: Sequence[Searcher] | None,
        budget_given: bool,
    ) -> list[Arm]:
        arms = self.arms(dataset)
        if models:
            arms = _with_models(arms, models)
        if features:
            arms = _with_features(arms, features)
        if searchers:
            arms = [_with_searcher(arm, searcher) for arm in arms for searcher in searchers]
        if budget_given:
            arms = [
                replace(arm, stages=[replace(stage, budget=None) for stage in arm.stages]) for arm in arms
            ]
        return arms


def _with_models(arms: list[Arm], models: Sequence[str | Model]) -> list[Arm]:
    """Keep the arms whose models are all listed, with the listed settings. Any other model gets a new arm."""
    listed = {model.name: model for model in map(create_model, models)}

    def adjusted(stage: Stage) -> Stage:
        name, settings = parse_spec(create_model(stage.model).spec)
        return replace(stage, model=format_spec(name, settings | listed[name].fixed))

    kept = [
        replace(arm, stages=list(map(adjusted, arm.stages))) for arm in arms if _names(arm) <= listed.keys()
    ]
    used = set().union(*map(_names, kept))
    features = next((arm.features for arm in arms if not create_model(arm.stages[0].model).images), None)
    return kept + cross([features], [model for name, model in listed.items() if name not in used], ["ssa"])


def _names(arm: Arm) -> set[str]:
    return {create_model(stage.model).name for stage in arm.stages}


def _with_features(arms: list[Arm], features: Sequence[Features]) -> list[Arm]:
    """Each arm on each listed set that its first model can read. An arm that can read none stays as it is."""
    result = []
    for arm in arms:
        reads_columns = not create_model(arm.stages[0].model).images
        suited = [each for each in map(create_features, features) if each.tabular == reads_columns]
        result += [replace(_renamed(arm, before=f"{each.spec}/"), features=each) for each in suited] or [arm]
    return result


def _with_searcher(arm: Arm, searcher: Searcher) -> Arm:
    """The searcher takes over the arm's last searched stage, or its last stage if none is searched."""
    stages = list(arm.stages)
    number = max((n for n, stage in enumerate(stages) if stage.searcher != "none"), default=-1)
    stages[number] = replace(stages[number], searcher=searcher)
    return replace(_renamed(arm, after=f"/{searcher_name(searcher)}"), stages=stages)


def _renamed(arm: Arm, before: str = "", after: str = "") -> Arm:
    return replace(
        arm, name=before + arm.name + after, seeded_as=arm.seeded_as and before + arm.seeded_as + after
    )
