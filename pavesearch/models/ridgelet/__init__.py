"""The ridgelet network, trained as published (by AHEO, HEOA or gradients) or by a hybrid of them."""

from typing import Any, ClassVar

from pavesearch.models.base import Fitted, Fold, Params
from pavesearch.models.networks.base import BATCH_SIZE, EPOCHS, LOOP_PARAMETERS
from pavesearch.models.parameters import FLAG, NOT_NEGATIVE, POSITIVE, DeclaredModel, Parameter, one_of, whole
from pavesearch.search.space import Float, Int

EVOLVED = ("aheo", "heoa")  # the trainers that search every weight, and take no gradient step


class Ridgelet(DeclaredModel):
    name = "ridgelet"
    # A fit takes seconds on a CPU, far more than a Tune trial costs, and it gains from a GPU.
    engine = "tune"
    gpus = 0.25
    parameters: ClassVar = {
        "trainer": Parameter("hybrid", one_of("hybrid", *EVOLVED, "adam")),
        "units": Parameter(128, whole(1, 1024), Int(16, 256, log=True)),
        "whiten": Parameter(True, FLAG),
        "population": Parameter(50, whole(10, 1000)),
        "generations": Parameter(10, whole(2, 100_000)),
        "rate": Parameter(0.05, POSITIVE, Float(0.005, 0.2, log=True)),
        "epochs": Parameter(60, EPOCHS),
        "batch_size": Parameter(256, BATCH_SIZE),
        **LOOP_PARAMETERS,
        "weight_decay": Parameter(0.15, NOT_NEGATIVE, Float(0.01, 1, log=True)),
    }

    def __init__(self, **fixed: Any) -> None:
        super().__init__(**fixed)
        trainer = self.complete({})["trainer"]
        if trainer != "hybrid":
            self.defaults = {**self.defaults, "whiten": False}
        if trainer in EVOLVED:
            # A population cannot steer thousands of weights, so the network is small.
            self.defaults = {**self.defaults, "units": 8, "generations": 100}
            self.domains = {"units": Int(2, 32, log=True)}

    def fit(self, fold: Fold, params: Params) -> Fitted:
        from pavesearch.models.networks.isolation import isolated
        from pavesearch.models.ridgelet.trainers import fit

        return isolated(fit, fold, params)
