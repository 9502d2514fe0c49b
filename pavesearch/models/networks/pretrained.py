"""Fine-tuning a pretrained network: ResNet-18 as in Alshawabkeh et al. (2023), or any timm backbone."""

import copy
from typing import Any, ClassVar, Self

from pavesearch.features.weights import DINOV2, RESNET18, Weights
from pavesearch.models.base import Fitted, Fold, Params
from pavesearch.models.networks.base import AUGMENTATION, BATCH_SIZE, EPOCHS, LOOP_PARAMETERS, ImageNetwork
from pavesearch.models.parameters import FLAG, NOT_NEGATIVE, POSITIVE, Parameter, Rule
from pavesearch.search.space import Choice

_TEXT = Rule("text", lambda value: isinstance(value, str))
_SLOW_ON_A_CPU = 3000  # pictures x epochs; several minutes a trial


class ResNet18(ImageNetwork):
    name = "resnet18"
    images = "pixels:size=224"
    gpus = 0.5
    parameters: ClassVar = {
        "rate": Parameter(3e-4, POSITIVE, Choice((1e-4, 3e-4, 1e-3))),
        "epochs": Parameter(10, EPOCHS, Choice((10, 20, 40))),
        "batch_size": Parameter(32, BATCH_SIZE, Choice((16, 32, 64))),
        "augmentation": Parameter("gentle", AUGMENTATION),
        "backbone": Parameter(RESNET18, _TEXT),
        "weights": Parameter("", _TEXT),
        "frozen": Parameter(False, FLAG),
        **LOOP_PARAMETERS,
    }

    def __init__(self, **fixed: Any) -> None:
        super().__init__(**fixed)
        params = self.complete({})
        self._weights = Weights.of(params["backbone"], params["weights"])
        self.version = f"{self.version}{self._weights.digest}"

    def caution(self, rows: int, columns: int) -> str | None:
        params = self.complete({})
        if params["frozen"] or rows * params["epochs"] < _SLOW_ON_A_CPU:
            return None
        return f"Without a GPU, fine-tuning on {rows:,} images is slow. {self.name}:frozen=true is not."

    def for_workers(self) -> Self:
        other = copy.copy(self)
        other._weights = self._weights.fetched()
        return other

    def preload(self) -> None:
        import timm  # noqa: F401 - most of a first trial's wait

    def fit(self, fold: Fold, params: Params) -> Fitted:
        from pavesearch.models.networks.isolation import isolated
        from pavesearch.models.networks.transfer import fine_tune, train_head

        weights = self._weights
        if (params["backbone"], params["weights"]) != (weights.backbone, weights.file):
            weights = Weights.of(params["backbone"], params["weights"])
        return isolated(train_head if params["frozen"] else fine_tune, fold, params, weights)


class DinoV2(ResNet18):
    """The same for DINOv2's small transformer (Oquab et al. 2024), which a high rate would ruin."""

    name = "dinov2"
    parameters: ClassVar = {
        **ResNet18.parameters,
        "backbone": Parameter(DINOV2, _TEXT),
        "rate": Parameter(3e-5, POSITIVE, Choice((1e-5, 3e-5, 1e-4))),
        "epochs": Parameter(8, EPOCHS, Choice((4, 8, 16))),
        "weight_decay": Parameter(0.05, NOT_NEGATIVE),
    }
