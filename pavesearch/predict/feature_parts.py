"""A feature set as the card records it, and back, without running anything that the card names."""

from collections.abc import Sequence
from typing import Any

from pavesearch.errors import InputError
from pavesearch.features import FEATURES, FeatureSet, create_features
from pavesearch.features.join import Join
from pavesearch.predict.card import FeaturePart


def record_features(features: FeatureSet) -> tuple[FeaturePart, ...]:
    return tuple(map(_record, features.parts))


def _record(part: FeatureSet) -> FeaturePart:
    own = not (part.name in FEATURES and FEATURES.load(part.name) is type(part))
    return FeaturePart(
        name=part.name,
        settings=part.settings,
        own=own,
        # The key covers a user's code, and what a weights file holds.
        identity=part.key if own or part.settings.get("weights") else part.version,
        backbone=None if own else getattr(part, "backbone", None),
    )


def restore_features(records: Sequence[FeaturePart], supplied: Any) -> FeatureSet:
    """`supplied` is the caller's own feature set, in any form that a study takes, or None."""
    offered = {} if supplied is None else {part.name: part for part in create_features(supplied).parts}
    parts = [_restore(record, offered.get(record.name)) for record in records]
    return (Join(*parts) if len(parts) > 1 else parts[0]).for_workers()


def _restore(record: FeaturePart, offered: FeatureSet | None) -> FeatureSet:
    settings = dict(record.settings)
    if offered is None:
        if record.own or record.name not in FEATURES:
            raise InputError(
                f"This model needs the feature set {record.name!r}, and a model file holds no code. "
                "Supply it again: --features FILE.py:NAME, or load(..., features=...)."
            )
        offered = create_features(record.name)
    elif offered.pretrained:
        settings.pop("weights", None)  # the file may have moved
    part = offered.with_settings(**settings)
    if _record(part).identity != record.identity:
        raise InputError(
            f"The feature set {record.name!r} is not the one that this model was trained with: its code or "
            "its weights have changed. Use the original, or run the study again."
        )
    return part
