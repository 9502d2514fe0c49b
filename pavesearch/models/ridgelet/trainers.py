"""The four ways to train a ridgelet network."""

from collections.abc import Callable

import numpy as np

from pavesearch.models.base import Fold, Params
from pavesearch.models.networks.inputs import Table
from pavesearch.models.networks.loop import train
from pavesearch.models.networks.trained import TrainedNetwork
from pavesearch.models.ridgelet.fitness import Fitness
from pavesearch.models.ridgelet.network import Layout, RidgeletNetwork
from pavesearch.models.training import LOGIT_GAIN, Classes, row_weights
from pavesearch.search.minimize import Minimum, minimize

PLACING_ROWS = 1024  # the hybrid judges ridges on a sample of this many rows


def fit(fold: Fold, params: Params) -> TrainedNetwork:
    """Call it through `isolated`."""
    classes, labels = Classes.of(fold)
    table = Table.fit(fold.x[fold.train], params["whiten"])
    layout = Layout(fold.x.shape[1], params["units"], len(classes))
    z, weights = table.stored(fold.x[fold.train]), row_weights(labels, params["balanced"])
    random = np.random.default_rng(fold.seed)

    def fitness(rows: np.ndarray | slice = slice(None)) -> Fitness:
        return Fitness(layout, z[rows], labels[rows], weights[rows], fold.device)

    if params["trainer"] in ("aheo", "heoa"):
        best = evolve(fitness().of_networks(), layout.bounds(), params, fold.seed)
        network = RidgeletNetwork(layout, best.x).to(fold.device)
        return TrainedNetwork(network, table, classes, fold.threads, {"fitness": best.trace.tolist()})

    curves = {}
    if params["trainer"] == "hybrid":
        sample = fitness(random.permutation(len(z))[:PLACING_ROWS])
        best = evolve(sample.of_ridges, layout.bounds()[layout.output_size :], params, fold.seed)
        start = np.concatenate([_output_layer(fitness(), best.x), best.x])
        curves["fitness"] = best.trace.tolist()
    else:
        start = random.uniform(*layout.bounds().T)
        start[: layout.output_size] = 0
    trained = train(fold, params, lambda _: RidgeletNetwork(layout, start), table)
    trained.history.update(curves)
    return trained


def evolve(
    objective: Callable[[np.ndarray], np.ndarray], bounds: np.ndarray, params: Params, seed: int
) -> Minimum:
    """Search with HEOA or AHEO. Both get the same number of evaluations."""
    searcher = "heoa" if params["trainer"] == "heoa" else "aheo"
    budget = params["population"] * (params["generations"] + 1)
    return minimize(
        objective, bounds, f"{searcher}:population={params['population']}", budget, seed, vectorized=True
    )


def _output_layer(fitness: Fitness, ridges: np.ndarray) -> np.ndarray:
    output = fitness.solve(ridges[None])[0][0]
    if fitness.layout.classes == 2:
        output = (output[1] - output[0]) / 2
    return LOGIT_GAIN * output.ravel()
