"""Pooled features of frozen, pretrained networks."""

import copy
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from operator import call
from typing import Any, ClassVar, Self

import numpy as np

from pavesearch.features.base import FeatureSet, Stages
from pavesearch.features.settings import Setting
from pavesearch.features.weights import DINOV2, RESNET18, Weights
from pavesearch.hashing import stable_key

BATCH = {"cpu": 4, "cuda": 64}


class Embedding(FeatureSet):
    """What a backbone's classifier would see, for the image resized to a square."""

    backbone: ClassVar[str]
    width: ClassVar[int]
    gpus = 0.25
    pretrained = True

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._weights = Weights.of(self.backbone, self.settings["weights"])

    @property
    def key(self) -> str:
        # A file counts by what it holds, not by where it is.
        settings = {**self.settings, "weights": self._weights.digest}
        return stable_key(self.name, self.backbone, settings, self.version)

    def with_settings(self, **settings: Any) -> Self:
        other = super().with_settings(**settings)
        if other.settings["weights"] != self.settings["weights"]:
            other._weights = Weights.of(self.backbone, other.settings["weights"])
        return other

    def for_workers(self) -> Self:
        other = copy.copy(self)
        other._weights = self._weights.fetched()
        return other

    def columns(self) -> list[str]:
        return [f"{self.name}_{index}" for index in range(self.width)]

    def longest_side(self) -> int:
        return 2 * self.settings["size"]

    def describe(self, image: np.ndarray, stages: Stages) -> np.ndarray:
        stages["Resized"] = self._resized(image)
        return self.describe_all([image], "cpu")[0]

    def describe_all(self, images: Iterable[np.ndarray], device: str) -> np.ndarray:
        return embed_pictures(self._weights, map(self._resized, images), device, self.pool)

    def pool(self, network: Any, x: Any) -> Any:
        """The rows of a batch of normalised pictures."""
        return network(x)

    def _resized(self, image: np.ndarray) -> np.ndarray:
        import cv2

        size = self.settings["size"]
        interpolation = cv2.INTER_AREA if min(image.shape[:2]) >= size else cv2.INTER_CUBIC
        return cv2.resize(image, (size, size), interpolation=interpolation)


class ResNet18(Embedding):
    """ResNet-18 (He et al. 2016), trained on ImageNet."""

    name = "resnet18"
    backbone = RESNET18
    width = 512
    options = {"size": Setting(224, 32, 1024), "weights": Setting("")}


class DinoV2(Embedding):
    """The class token of DINOv2's small transformer (Oquab et al. 2024). It sees patches of 14 pixels."""

    name = "dinov2"
    backbone = DINOV2
    width = 384
    options = {"size": Setting(224, choices=tuple(range(56, 1037, 14))), "weights": Setting("")}


class DinoV2Layers(DinoV2):
    """The class token, then the mean and the deviation of the patch tokens at three depths.

    A thin crack changes a few patches, which shows in their deviation, and earlier layers keep its shape.
    """

    name = "dinov2-layers"
    blocks = (7, 9, 11)
    width = DinoV2.width * (1 + 2 * len(blocks))

    def pool(self, network: Any, x: Any) -> Any:
        import torch

        layers = network.forward_intermediates(
            x,
            list(self.blocks),
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        moments = [moment for patches, _ in layers for moment in (patches.mean(dim=1), patches.std(dim=1))]
        return torch.cat([layers[-1][1][:, 0], *moments], dim=1)


def embed_pictures(
    weights: Weights, pictures: Iterable[np.ndarray], device: str, pool: Callable[[Any, Any], Any] = call
) -> np.ndarray:
    """The float32 features of at least one square RGB uint8 picture, all of one size."""
    import torch

    remaining, rows = iter(pictures), []
    while batch := list(islice(remaining, BATCH[torch.device(device).type])):
        network = _frozen(weights, len(batch[0]), device)
        mean, std = (torch.tensor(network.pretrained_cfg[name], device=device) for name in ("mean", "std"))
        # Always float32: cached rows from a GPU and from a CPU end up in one table.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            x = (torch.from_numpy(np.stack(batch)).to(device) / 255 - mean) / std
            rows.append(pool(network, x.permute(0, 3, 1, 2)).cpu().numpy())
    return np.concatenate(rows)


@lru_cache(maxsize=1)
def _frozen(weights: Weights, size: int, device: str) -> Any:
    return weights.build(size).to(device)
