"""The small convolutional network of Hoang et al. (2022) and of Hoang and Nguyen (2023)."""

from typing import ClassVar

from pavesearch.models.base import Fitted, Fold, Params
from pavesearch.models.networks.augment import AUGMENTATIONS
from pavesearch.models.networks.base import AUGMENTATION, BATCH_SIZE, EPOCHS, LOOP_PARAMETERS, ImageNetwork
from pavesearch.models.parameters import POSITIVE, Parameter, whole
from pavesearch.search.space import Choice, Float, Int
from pavesearch.turns import MOST_LANES


class Cnn(ImageNetwork):
    name = "cnn"
    images = "pixels:size=64"
    gpus = 0.25
    lanes = MOST_LANES
    parameters: ClassVar = {
        "width": Parameter(36, whole(1, 1024), Choice((16, 24, 36, 48, 64))),
        "depth": Parameter(4, whole(1, 8), Int(2, 5)),
        "rate": Parameter(1e-3, POSITIVE, Float(1e-4, 1e-2, log=True)),
        "batch_size": Parameter(32, BATCH_SIZE, Choice((8, 16, 32, 64))),
        "augmentation": Parameter("gentle", AUGMENTATION, Choice(("none", "gentle", "flips"))),
        "epochs": Parameter(30, EPOCHS),
        **LOOP_PARAMETERS,
    }

    def fit(self, fold: Fold, params: Params) -> Fitted:
        from pavesearch.models.networks.blocks import BlockNetwork
        from pavesearch.models.networks.inputs import Pictures
        from pavesearch.models.networks.isolation import isolated
        from pavesearch.models.networks.loop import train

        def build(classes: int) -> BlockNetwork:
            return BlockNetwork(fold.x.shape[1], params["width"], params["depth"], classes)

        # Batch normalisation follows the first convolution, so a rough centring is enough.
        pictures = Pictures((0.5,) * 3, (0.25,) * 3, AUGMENTATIONS[params["augmentation"]])
        return isolated(train, fold, params, build, pictures)
