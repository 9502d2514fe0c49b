"""How --models, --features and --searchers change a recipe's arms without spoiling its comparisons."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from pavesearch.features import FeatureSet, create_features
from pavesearch.features.settings import COMMON
from pavesearch.models import Estimator, Model, create_model
from pavesearch.search import searcher_name
from pavesearch.search.registry import Searcher
from pavesearch.study.arms import Arm, Stage


def with_models(arms: list[Arm], listed: Sequence[Model]) -> tuple[list[Arm], list[Model]]:
    """The arms whose models are all listed, with the listed settings; and the models that none of them uses.

    A setting in which the arms differ, such as the ridgelet's trainer, picks among them instead.
    The listed models become the members of an ensemble.
    """
    present = [model for arm in arms for model in _models(arm)]
    kept: list[Arm] = []
    used: list[Model] = []
    for arm in arms:
        if arm.ensemble:
            kept.append(_with_members(arm, listed))
            used += listed
            continue
        offers = {
            own.name: [model for model in listed if _stands_for(model, own, present)] for own in _models(arm)
        }
        for choice in product(*offers.values()):
            chosen = {model.name: model for model in choice}
            stages = [_with_settings(stage, chosen) for stage in arm.stages]
            suffix = "".join(f"/{model.spec}" for model in choice if len(offers[model.name]) > 1)
            kept.append(replace(_renamed(arm, after=suffix), stages=stages))
            used += choice
    return kept, [model for model in listed if model not in used]


def _with_members(arm: Arm, listed: Sequence[Model]) -> Arm:
    stages = []
    for model in listed:
        own = [stage for stage in arm.stages if create_model(stage.model).name == model.name]
        new = Stage(model, "none" if model.images else "auto")
        stages += [_with_settings(stage, {model.name: model}) for stage in own] or [new]
    return replace(_renamed(arm, after="/" + "+".join(model.spec for model in listed)), stages=stages)


def _stands_for(listed: Model, own: Model, present: Sequence[Model]) -> bool:
    if (type(listed), listed.name) != (type(own), own.name):
        return False
    kin = [model.fixed for model in present if model.name == own.name]
    compared = [name for name in listed.fixed if any(fixed.get(name) != own.fixed.get(name) for fixed in kin)]
    return all(listed.fixed[name] == own.complete({})[name] for name in compared)


def _with_settings(stage: Stage, chosen: dict[str, Model]) -> Stage:
    own = create_model(stage.model)
    listed = chosen[own.name]
    if isinstance(listed, Estimator):
        return replace(stage, model=listed.fixing(**own.fixed | listed.fixed))
    return replace(stage, model=type(own)(**own.fixed | listed.fixed))


def with_features(arms: list[Arm], sets: Sequence[FeatureSet], *, among: Sequence[Arm]) -> list[Arm]:
    """Each arm on each listed set that it can read. An arm that can read none stays as it is.

    A filter that some arms of the whole recipe (`among`) apply stays on in those, and off in the others.
    """
    result = []
    for arm in arms:
        peers = [other for other in among if reads_columns(other) == reads_columns(arm)]
        off = {name: COMMON[name].default for other in peers for name in _filters(other.features)}
        own = _filters(arm.features)
        variants = []
        for each in (each for each in sets if each.tabular == reads_columns(arm)):
            on = {name: _filters(each).get(name, value) for name, value in own.items()}
            variant = replace(_renamed(arm, before=f"{each.spec}/"), features=each.with_settings(**off | on))
            variants.append(_with_shared_features(variant) if arm.ensemble else variant)
        result += variants or [arm]
    return result


def _with_shared_features(arm: Arm) -> Arm:
    """Each model once, on the arm's features, without the ranges that suited its own."""
    members = {
        create_model(stage.model).spec: replace(stage, features=None, space=None, budget=None)
        for stage in arm.stages
    }
    return replace(arm, stages=list(members.values()))


def _filters(features: Any) -> dict[str, Any]:
    parts = () if features is None else create_features(features).parts
    return {name: value for part in parts for name, value in part.changed.items() if name in COMMON}


def with_searchers(arms: list[Arm], searchers: Sequence[Searcher]) -> list[Arm]:
    """Each searcher on each arm's last stage, or on an ensemble's searched members; `none` on all stages.

    Where a recipe selects columns, searchers take over the selection alone, so that its arms go on sharing
    the stages before. `none` leaves a selection alone, since no mask is published.
    """
    selecting = any(_searches_mask(stage) for arm in arms for stage in arm.stages)

    def is_taken(stage: Stage, arm: Arm, searcher: Searcher) -> bool:
        if searcher == "none":
            return not stage.select
        if arm.ensemble:
            return stage.searcher != "none"
        return _searches_mask(stage) if selecting else stage is arm.stages[-1]

    result = []
    for arm in arms:
        untouched = False
        for searcher in searchers:
            if not any(is_taken(stage, arm, searcher) for stage in arm.stages):
                untouched = True
                continue
            stages = [
                replace(stage, searcher=searcher, budget=None) if is_taken(stage, arm, searcher) else stage
                for stage in arm.stages
            ]
            result.append(replace(_renamed(arm, after=f"/{searcher_name(searcher)}"), stages=stages))
        result += [arm] if untouched else []
    return result


def _searches_mask(stage: Stage) -> bool:
    return bool(stage.select and not stage.select.control)


def reads_columns(arm: Arm) -> bool:
    return not _models(arm)[0].images


def _models(arm: Arm) -> list[Model]:
    return [create_model(stage.model) for stage in arm.stages]


def _renamed(arm: Arm, before: str = "", after: str = "") -> Arm:
    return replace(
        arm, name=before + arm.name + after, seeded_as=arm.seeded_as and before + arm.seeded_as + after
    )
