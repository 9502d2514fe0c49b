"""Fitted models as JSON and arrays in one safetensors file. Reading builds only the classes listed here."""

import dataclasses
import json
import sys
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy

from pavesearch.errors import InputError
from pavesearch.hashing import array_key
from pavesearch.plugins import Registry

FORMAT_VERSION = 1
_METADATA_KEY = "pavesearch"
_LONGEST_HEADER = 100_000_000  # the limit of safetensors
_LONGEST_INLINE_TEXT = 1000

# A new family adds the dataclasses that its `Fitted` is made of.
_HOMES = {
    "features.weights": ("Weights",),
    "models.blend": ("FittedBlend",),
    "models.forest": ("FittedForest",),
    "models.kernel_ridge": ("FittedKernelRidge",),
    "models.lightgbm": ("FittedLightGbm",),
    "models.logistic": ("FittedLogistic",),
    "models.mlp": ("FittedMlp",),
    "models.mlp_ensemble.members": ("FittedMlpEnsemble", "Noisy"),
    "models.mlp_ensemble.views": ("Views",),
    "models.networks.augment": ("Augmentation",),
    "models.networks.inputs": ("Pictures", "Table"),
    "models.networks.trained": ("TrainedNetwork",),
    "models.networks.transfer": ("HeadOnFrozenBody",),
    "models.ridgelet.network": ("Layout",),
    "models.scaling": ("Scaler",),
    "models.svm": ("FittedSvm",),
    "models.training": ("Classes",),
    "predict.familiarity": ("Familiarity",),
    "predict.pipeline": ("Member", "Pipeline", "Step"),
}
_CLASSES = Registry(
    "stored class", {name: f"pavesearch.{home}:{name}" for home, names in _HOMES.items() for name in names}
)


@dataclass(frozen=True)
class Packed:
    """A JSON tree, and the arrays that it names by their checksums."""

    tree: Any
    arrays: dict[str, np.ndarray]

    def to_bytes(self, **facts: Any) -> bytes:
        """`facts` go into the header, where `read_header` finds them without reading the arrays."""
        header = json.dumps({"format": FORMAT_VERSION, **facts, "tree": self.tree})
        return safetensors.numpy.save(self.arrays, {_METADATA_KEY: header})

    @classmethod
    def read(cls, file: BinaryIO) -> "Packed":
        tree = read_header(file)["tree"]
        file.seek(0)
        arrays = safetensors.numpy.load(file.read())
        if any(array_key(array) != key for key, array in arrays.items()):
            raise ValueError("an array fails its checksum")
        return cls(tree, arrays)


def read_header(file: BinaryIO) -> dict[str, Any]:
    file.seek(0)
    if (length := int.from_bytes(file.read(8), "little")) > _LONGEST_HEADER:
        raise ValueError("it is not in the safetensors format")
    header = json.loads(json.loads(file.read(length))["__metadata__"][_METADATA_KEY])
    if header["format"] > FORMAT_VERSION:
        raise InputError(
            f"{getattr(file, 'name', 'The model')} has format {header['format']}, but this pavesearch "
            f"reads up to format {FORMAT_VERSION}. Upgrade pavesearch."
        )
    return header


def pack(value: Any) -> Packed:
    """Raises `TypeError` for what could not be built again. A `Packed` inside the value is taken as it is."""
    arrays: dict[str, np.ndarray] = {}
    return Packed(_tree(value, arrays), arrays)


def _tree(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, Packed):
        arrays.update(value.arrays)
        return value.tree
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        # The memory order decides the order of a product's sums, and so a score's last bits.
        transposed = value.flags.f_contiguous and not value.flags.c_contiguous
        stored = np.asarray(value.T if transposed else value, order="C")
        arrays[key := array_key(stored)] = stored
        return {"transposed" if transposed else "array": key}
    if isinstance(value, bytes):
        return {"bytes": _tree(np.frombuffer(value, np.uint8), arrays)}
    if isinstance(value, str) and len(value) > _LONGEST_INLINE_TEXT:
        return {"text": _tree(value.encode(), arrays)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_tree(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _tree(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": {name: _tree(item, arrays) for name, item in value.items()}}
    name = type(value).__name__
    if name in _CLASSES and _CLASSES.load(name) is type(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
        return {"object": [name, _tree(fields, arrays)]}
    if "torch" not in sys.modules:
        raise TypeError(f"a {name} cannot be stored")
    from pavesearch.predict.networks import blueprint

    return {"network": _tree(blueprint(value), arrays)}


def unpack(packed: Packed) -> Any:
    return _value(packed.tree, packed.arrays)


def _value(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    match tree:
        case list():
            return [_value(item, arrays) for item in tree]
        case {"array": key}:
            return arrays[key]
        case {"transposed": key}:
            return arrays[key].T
        case {"bytes": inner}:
            return _value(inner, arrays).tobytes()
        case {"text": inner}:
            return _value(inner, arrays).decode()
        case {"tuple": items}:
            return tuple(_value(items, arrays))
        case {"dict": items}:
            return {name: _value(item, arrays) for name, item in items.items()}
        # The guard matters: a registry would also import `file.py:Name`.
        case {"object": [name, fields]} if name in _CLASSES:
            return _CLASSES.load(name)(**_value(fields, arrays))
        case {"network": inner}:
            from pavesearch.predict.networks import build

            return build(_value(inner, arrays))
        case dict():
            raise ValueError(f"it holds something that is no part of a model: {tree!r:.60}")
    return tree
