"""Training the members, each from its own start and in its own order of rows."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from pavesearch.hashing import derive_seed
from pavesearch.models.base import Curves, Fitted, Fold, Params
from pavesearch.models.mlp_ensemble.views import Views
from pavesearch.models.networks.inputs import upload
from pavesearch.models.networks.loop import train
from pavesearch.models.networks.trained import TrainedNetwork

# A small table gets smaller batches, or it would see too few steps.
FEWEST_STEPS_PER_EPOCH, SMALLEST_BATCH = 8, 32


@dataclass(frozen=True)
class Noisy:
    """Rows as they are, with Gaussian noise added in training."""

    deviation: float

    def stored(self, x: np.ndarray) -> np.ndarray:
        return x

    def batch(self, rows: torch.Tensor, random: np.random.Generator | None) -> torch.Tensor:
        if random is None:
            return rows
        return rows.add(
            upload(random.standard_normal(rows.shape, np.float32), rows.device), alpha=self.deviation
        )


@dataclass(frozen=True)
class FittedMlpEnsemble(Fitted):
    views: Views
    members: list[TrainedNetwork]
    size: int = 0

    def scores(self, x: np.ndarray) -> np.ndarray:
        viewed = self.views(x)
        return np.mean([member.scores(viewed) for member in self.members], axis=0)

    def curves(self) -> Curves:
        return self.members[0].curves()


def fit(fold: Fold, params: Params) -> FittedMlpEnsemble:
    """Call it through `isolated`."""
    views = Views.fit(fold.x[fold.train])
    fold = replace(fold, x=views(fold.x), x_key="")
    batch_size = min(params["batch_size"], max(SMALLEST_BATCH, len(fold.train) // FEWEST_STEPS_PER_EPOCH))
    widths = [fold.x.shape[1], *[params["units"]] * params["layers"]]

    def build(classes: int) -> nn.Module:
        hidden = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.GELU())]
        return nn.Sequential(*hidden, nn.Linear(widths[-1], classes))

    members = []
    for number in range(params["members"]):
        own = replace(fold, seed=derive_seed(fold.seed, number))
        torch.default_generator.manual_seed(own.seed)  # on a GPU, other fits have had turns since the last
        members.append(train(own, {**params, "batch_size": batch_size}, build, Noisy(params["noise"])))
    return FittedMlpEnsemble(views, members, sum(member.size for member in members))
