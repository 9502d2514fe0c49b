"""Pretrained weights: the driver fetches them, and workers build backbones from the bytes."""

import copy
import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pavesearch.errors import InputError

RESNET18 = "resnet18.a1_in1k"
DINOV2 = "vit_small_patch14_dinov2.lvd142m"


@dataclass(frozen=True)
class Weights:
    """A timm backbone with its published weights, or with those of a local file.

    Two are equal if they hold the same numbers, wherever these came from and whether or not they are loaded.
    """

    backbone: str
    digest: str = ""  # of the local file; a published tag's weights never change
    file: str = field(default="", compare=False)
    content: bytes = field(default=b"", compare=False, repr=False)  # in the safetensors format

    @classmethod
    def of(cls, backbone: str, file: str = "") -> "Weights":
        if not re.fullmatch(r"\w[\w.-]*", backbone):
            raise InputError(f"backbone must be a timm name, such as {RESNET18}; got {backbone!r}.")
        return cls(backbone, hashlib.sha256(_read(file)).hexdigest() if file else "", file)

    def fetched(self) -> "Weights":
        """A copy that carries its numbers, and so needs neither disk nor network."""
        if self.content:
            return self
        if not self.file:
            return replace(self, content=_download(self.backbone))
        try:
            loaded = replace(self, content=_as_safetensors(self.file))
            _require_complete(loaded)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{self.file} holds no weights for {self.backbone} ({_cause(error)}). "
                "Give that backbone's state dict, as .safetensors or .pth."
            ) from error
        return loaded

    def build(self, size: int) -> Any:
        """A new torch module from pictures of this size to pooled features."""
        return copy.deepcopy(_template(self, size))


@lru_cache(maxsize=2)
def _template(weights: Weights, size: int) -> Any:
    return _create(weights, size, seed=0)


def _require_complete(weights: Weights) -> None:
    """timm leaves random whatever a file lacks, so a layer that depends on the seed was not loaded."""
    first, second = (_create(weights, None, seed).state_dict() for seed in (0, 1))
    if missing := [name for name in first if not first[name].equal(second[name])]:
        raise LookupError(f"{missing[0]} is missing")


def _create(weights: Weights, size: int | None, seed: int) -> Any:
    import safetensors.torch
    import timm
    import torch

    state = safetensors.torch.load(weights.fetched().content)
    config = _config(weights.backbone)
    options: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size and size else {}
    # Whether this ran or was remembered must not show in the caller's random numbers.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        overlay = {"state_dict": state, "custom_load": False}
        network = timm.create_model(
            weights.backbone, pretrained=True, pretrained_cfg_overlay=overlay, num_classes=0, **options
        )
    return network.to(memory_format=torch.channels_last).eval()


def _config(backbone: str) -> Any:
    import timm

    if not timm.is_model(backbone):
        raise InputError(f"timm has no backbone {backbone!r}. timm.list_pretrained() gives the names.")
    try:
        return timm.models.get_pretrained_cfg(backbone)
    except RuntimeError as error:
        raise InputError(f"timm has no weights named {backbone!r}: {_cause(error)}") from error


def _download(backbone: str) -> bytes:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A cached file needs no network, and no import of torch in the driver.
    path = try_to_load_from_cache(f"timm/{backbone}", "model.safetensors")
    if not isinstance(path, str):
        config = _config(backbone)
        if not (config and config.hf_hub_id):
            raise InputError(f"timm publishes no weights for {backbone}. Give a file with weights=FILE.")
        try:
            path = try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
            path = path if isinstance(path, str) else hf_hub_download(config.hf_hub_id, "model.safetensors")
        except Exception as error:
            raise InputError(
                f"Cannot fetch the weights of {backbone} from huggingface.co ({type(error).__name__}). "
                "Connect once, or give a local file with weights=FILE. "
                "A new study can do without weights: give --features texture."
            ) from error
    return Path(path).read_bytes()


def _read(file: str) -> bytes:
    try:
        return Path(file).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the weights file {file}: {error.strerror}. Check weights=.") from error


def _as_safetensors(file: str) -> bytes:
    import safetensors.torch
    import timm

    state = timm.models.load_state_dict(str(Path(file).expanduser()), weights_only=True)
    return safetensors.torch.save({name: value.clone().contiguous() for name, value in state.items()})


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"
