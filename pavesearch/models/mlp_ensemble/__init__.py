"""Several carefully trained perceptrons on a feature table, whose scores are averaged."""

from typing import ClassVar

from pavesearch.models.base import Fitted, Fold, Params
from pavesearch.models.networks.base import BATCH_SIZE, EPOCHS, LOOP_PARAMETERS, PART
from pavesearch.models.parameters import FLAG, NOT_NEGATIVE, POSITIVE, DeclaredModel, Parameter, whole
from pavesearch.search.space import Float, Int
from pavesearch.turns import MOST_LANES


class MlpEnsemble(DeclaredModel):
    name = "mlp-ensemble"
    engine = "tune"
    gpus = 0.25
    lanes = MOST_LANES
    parameters: ClassVar = {
        "members": Parameter(8, whole(1, 256)),
        "layers": Parameter(3, whole(1, 32)),
        "units": Parameter(128, whole(1, 8192), Int(32, 256, log=True)),
        "noise": Parameter(0.2, NOT_NEGATIVE, Float(0.05, 0.8, log=True)),
        "rate": Parameter(0.02, POSITIVE, Float(0.003, 0.03, log=True)),
        "epochs": Parameter(50, EPOCHS),
        "batch_size": Parameter(256, BATCH_SIZE),
        **LOOP_PARAMETERS,
        "weight_decay": Parameter(0.1, NOT_NEGATIVE, Float(0.01, 1, log=True)),
        "smoothing": Parameter(0.05, PART),
        "balanced": Parameter(False, FLAG),
    }

    def cost(self, params: Params) -> float:
        return params["members"] * params["epochs"] * params["layers"] * params["units"] ** 2 / 1e5

    def preload(self) -> None:
        import pavesearch.models.mlp_ensemble.members  # noqa: F401 - torch

    def fit(self, fold: Fold, params: Params) -> Fitted:
        from pavesearch.models.mlp_ensemble.members import fit
        from pavesearch.models.networks.isolation import isolated

        return isolated(fit, fold, params)
