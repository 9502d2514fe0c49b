"""Feature sets: named, label-free functions from images to a matrix."""

import re
from collections.abc import Callable
from typing import Any

from pavesearch.errors import InputError
from pavesearch.features.base import FeatureSet
from pavesearch.features.function import FunctionFeatures
from pavesearch.features.join import Join
from pavesearch.features.settings import Setting
from pavesearch.plugins import Registry, parse_spec

__all__ = ["FEATURES", "FeatureSet", "Setting", "create_features"]

FEATURES = Registry(
    "feature set",
    {
        "patterns": "pavesearch.features.patterns:Patterns",
        "sealed": "pavesearch.features.sealed:Sealed",
        "scattering": "pavesearch.features.scattering:Scattering",
        "pooled-scattering": "pavesearch.features.pooled_scattering:PooledScattering",
        "dark-lines": "pavesearch.features.dark_lines:DarkLines",
        "lbp": "pavesearch.features.lbp:Lbp",
        "texture": "pavesearch.features.texture:Texture",
        "pixels": "pavesearch.features.pixels:Pixels",
        "resnet18": "pavesearch.features.embeddings:ResNet18",
        "dinov2": "pavesearch.features.embeddings:DinoV2",
        "dinov2-layers": "pavesearch.features.embeddings:DinoV2Layers",
    },
)

_PLUS = re.compile(r"(?<!\+)\+(?![\d+])")  # not the sign in 1e+3, nor a folder such as c++/


def create_features(what: str | FeatureSet | Callable[..., Any]) -> FeatureSet:
    """Build a feature set from a spec such as `sealed:sigma=1.5+lbp`, or from a user's own object."""
    if not isinstance(what, str):
        return _wrap(what)
    if len(pieces := _PLUS.split(what)) > 1:
        if not all(piece.strip() for piece in pieces):
            raise InputError(f"Cannot read {what!r}: put a feature set on both sides of each +.")
        return Join(*(create_features(piece) for piece in pieces))
    name, settings = parse_spec(what)
    features = _wrap(FEATURES.load(name)).with_settings(**settings)
    return features if name in FEATURES else features.loaded_from(name)


def _wrap(thing: Any) -> FeatureSet:
    if isinstance(thing, FeatureSet):
        return thing
    if isinstance(thing, type) and issubclass(thing, FeatureSet):
        return thing()
    if not callable(thing):
        raise InputError(
            f"Features must be a name, a FeatureSet or a function of an image, not {type(thing).__name__}."
        )
    return FunctionFeatures(thing, taken=FEATURES)
