"""What the families that train by gradient descent declare in common."""

from typing import ClassVar

import numpy as np

from pavesearch.models.base import Fold
from pavesearch.models.networks.augment import AUGMENTATIONS
from pavesearch.models.parameters import (
    FLAG,
    NOT_NEGATIVE,
    POSITIVE,
    DeclaredModel,
    Parameter,
    Rule,
    one_of,
    whole,
)

EPOCHS = whole(1, 100_000)
BATCH_SIZE = whole(2, 65_536)
AUGMENTATION = one_of(*AUGMENTATIONS)
_HELD_BACK = Rule("a number above 0 and at most 0.5", lambda value: POSITIVE.allows(value) and value <= 0.5)
PART = Rule("a number from 0 to 0.5", lambda value: NOT_NEGATIVE.allows(value) and value <= 0.5)

# With `rate`, `epochs` and `batch_size`, these are the parameters that the training loop reads.
LOOP_PARAMETERS = {
    "schedule": Parameter("cosine", one_of("cosine", "constant")),
    "weight_decay": Parameter(0.0, NOT_NEGATIVE),
    "smoothing": Parameter(0.0, PART),
    "patience": Parameter(0, whole(0, 100_000)),
    "holdout": Parameter(0.15, _HELD_BACK),
    "balanced": Parameter(True, FLAG),
}


class ImageNetwork(DeclaredModel):
    """A network that reads pictures: one Tune trial and one validation split per candidate."""

    parameters: ClassVar = {}
    engine = "tune"
    single_split = True
    embeds = True

    def preload(self) -> None:
        import torch

        if torch.cuda.device_count():  # the fit below would compile kernels that only a CPU uses
            return
        rows = np.arange(2)
        fold = Fold(np.zeros((2, 32, 32, 3), np.uint8), rows, rows, rows[:0], classes=2, seed=0)
        self.fit(fold, self.complete({"epochs": 1, "patience": 0}))
