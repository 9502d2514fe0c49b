"""The ridgelet network, trained as published (by AHEO, HEOA or gradients) or by a hybrid of them."""

from typing import ClassVar

from pavesearch.models.base import Fitted, Fold, Params
from pavesearch.models.networks.base import BATCH_SIZE, EPOCHS, LOOP_PARAMETERS
from pavesearch.models.parameters import NULL, POSITIVE, DeclaredModel, Parameter, one_of, whole
from pavesearch.search.space import Domain, Float, Int


class Ridgelet(DeclaredModel):
    name = "ridgelet"
    # A fit takes seconds on a CPU, far more than a Tune trial costs, and much less on a GPU.
    engine = "tune"
    gpus = 0.25
    parameters: ClassVar = {
        "trainer": Parameter("hybrid", one_of("hybrid", "aheo", "heoa", "adam")),
        "units": Parameter(64, whole(1, 1024), Int(8, 128, log=True)),
        "population": Parameter(50, whole(10, 1000)),
        "generations": Parameter(None, whole(1, 100_000) | NULL),
        "rate": Parameter(0.02, POSITIVE, Float(3e-3, 0.1, log=True)),
        "epochs": Parameter(60, EPOCHS),
        "batch_size": Parameter(256, BATCH_SIZE),
        **LOOP_PARAMETERS,
    }

    def space(self) -> dict[str, Domain]:
        space = super().space()
        if self.complete({})["trainer"] in ("aheo", "heoa"):
            space.pop("rate", None)  # these take no gradient steps
        return space

    def fit(self, fold: Fold, params: Params) -> Fitted:
        from pavesearch.models.networks.isolation import isolated
        from pavesearch.models.ridgelet.trainers import fit

        return isolated(fit, fold, params)
