"""A ready-made study, which a user's flags can override."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pavesearch.cluster.connect import has_gpu
from pavesearch.data import Dataset
from pavesearch.errors import InputError
from pavesearch.features import FeatureSet, create_features
from pavesearch.models import Model, create_model
from pavesearch.recipes.overrides import reads_columns, with_features, with_models, with_searchers
from pavesearch.search.registry import Searcher
from pavesearch.study.arms import Arm, Features, cross
from pavesearch.study.settings import Protocol, Venue

ADDED_SEARCHER = "ssa"


@dataclass(frozen=True)
class Recipe:
    protocol: Protocol
    arms: Callable[[Dataset], list[Arm]]  # given the data, because a table has no network arms
    features: Features = "texture"  # what a model that the user adds reads of images
    gpu_arms: Callable[[Dataset], list[Arm]] | None = None  # instead, where there is a GPU

    def arms_for(
        self,
        dataset: Dataset,
        *,
        features: Sequence[Features] | None,
        models: Sequence[str | Model] | None,
        searchers: Sequence[Searcher] | None,
        budget_given: bool,
        venue: Venue,
    ) -> list[Arm]:
        """Its arms under these flags, then plain arms for the listed models that none of them uses."""
        sets = [create_features(each) for each in features or ()]
        arms = whole = self.arms(dataset)
        if self.gpu_arms and venue.gpus != 0 and has_gpu(venue.address):
            arms = whole = self.gpu_arms(dataset)
        others: list[Model] = []
        if models:
            arms, others = with_models(arms, [create_model(model) for model in models])
        arms = with_features(arms, sets, among=whole)
        if searchers:
            arms = with_searchers(arms, searchers)
        if budget_given:
            arms = [
                replace(arm, stages=[replace(stage, budget=None) for stage in arm.stages]) for arm in arms
            ]
        own = [self.features if dataset.kind == "images" else None]
        for model in others:
            suited = [each for each in sets if each.tabular != bool(model.images)]
            arms += cross(suited or own, [model], searchers or [ADDED_SEARCHER])
        _require_readers(sets, arms)
        return arms


def _require_readers(sets: Sequence[FeatureSet], arms: Sequence[Arm]) -> None:
    for each in sets:
        if each.tabular not in map(reads_columns, arms):
            gives, reader = ("columns", "svm") if each.tabular else ("pictures", "cnn")
            raise InputError(
                f"{each.spec} gives {gives}, which none of these arms reads. Add a model such as {reader}."
            )
