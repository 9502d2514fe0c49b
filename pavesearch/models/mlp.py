"""Multilayer perceptrons on feature tables."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from pavesearch.models.base import Curves, Fitted, Fold, Params, rows_of
from pavesearch.models.parameters import (
    FLAG,
    NOT_NEGATIVE,
    NULL,
    POSITIVE,
    DeclaredModel,
    Parameter,
    one_of,
    whole,
)
from pavesearch.models.scaling import Scaler
from pavesearch.models.training import Classes, limit_threads, row_weights, softmax
from pavesearch.search.space import Choice, Float, Int

# In the order of the codes in mlp_training.
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
    "logistic": lambda values: (np.tanh(values / 2) + 1) / 2,
}


def layers_of(theta: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    """Views of the weight vector, one (inputs + 1, outputs) matrix per layer, the biases in its last row."""
    ends = np.cumsum((widths[:-1] + 1) * widths[1:])
    return [
        part.reshape(-1, width) for part, width in zip(np.split(theta, ends[:-1]), widths[1:], strict=True)
    ]


def initial_weights(widths: np.ndarray, activation: str, rng: np.random.Generator) -> np.ndarray:
    """Uniform, within the bounds of Glorot and Bengio (2010)."""
    parts = []
    for fan_in, fan_out in pairwise(widths):
        bound = math.sqrt((2 if activation == "logistic" else 6) / (fan_in + fan_out))
        parts.append(rng.uniform(-bound, bound, (fan_in + 1) * fan_out))
    return np.concatenate(parts).astype(np.float32)


@dataclass(frozen=True)
class FittedMlp(Fitted):
    scaler: Scaler
    classes: Classes
    widths: np.ndarray  # inputs, hidden layers, outputs
    theta: np.ndarray
    activation: str
    loss: str
    train_loss: np.ndarray
    size: int = 0

    def outputs(self, x: np.ndarray) -> np.ndarray:
        values = self.scaler(x)
        for index, layer in enumerate(layers_of(self.theta, self.widths)):
            values = (ACTIVATIONS[self.activation](values) if index else values) @ layer[:-1] + layer[-1]
        return values

    def scores(self, x: np.ndarray) -> np.ndarray:
        outputs = self.outputs(x)
        if self.loss == "mse":
            # The outputs estimate probabilities already, but may stray below 0: a softplus bends them up.
            outputs = np.log(np.logaddexp(0, 50 * np.maximum(outputs, -10)))
        return self.classes.widen(softmax(outputs))

    def curves(self) -> Curves:
        return {"train_loss": self.train_loss.tolist()}


class Mlp(DeclaredModel):
    name = "mlp"
    parameters: ClassVar = {
        "layers": Parameter(2, whole(1, 32), Int(1, 4)),
        "units": Parameter(64, whole(1, 8_192), Int(16, 192, log=True)),
        "activation": Parameter("relu", one_of(*ACTIVATIONS), Choice(["relu", "tanh"])),
        "learning_rate": Parameter(1e-3, POSITIVE, Float(3e-4, 1e-2, log=True)),
        "l2": Parameter(1e-4, NOT_NEGATIVE, Float(1e-5, 1, log=True)),
        "loss": Parameter("cross_entropy", one_of("cross_entropy", "mse")),
        "batch_size": Parameter(64, whole(1, 1_000_000)),
        "epochs": Parameter(200, whole(1, 1_000_000)),
        "patience": Parameter(10, whole(1, 1_000_000) | NULL),
        "tolerance": Parameter(1e-4, NOT_NEGATIVE),
        "balanced": Parameter(True, FLAG),
    }
    starts = rows_of(
        ("layers", "units", "activation", "learning_rate", "l2"),
        (1, 32, "tanh", 1e-2, 1e-2),
        (1, 64, "relu", 1e-2, 0.1),
        (2, 64, "relu", 5e-3, 1e-3),
        (2, 64, "tanh", 3e-3, 0.1),
        (3, 128, "relu", 2e-3, 0.03),
    )

    def cost(self, params: Params) -> float:
        weights = params["units"] * (64 + (params["layers"] - 1) * params["units"])  # for 64 columns
        return params["epochs"] * (2000 + weights) / 1e5

    def fit(self, fold: Fold, params: Params) -> FittedMlp:
        from pavesearch.models.mlp_training import run_epoch

        classes, labels = Classes.of(fold)
        train = fold.x[fold.train]
        scaler = Scaler.fit(train)
        x, weights = np.ascontiguousarray(scaler(train), np.float32), row_weights(labels, params["balanced"])
        rng = np.random.default_rng(fold.seed)
        widths = np.array([x.shape[1], *[params["units"]] * params["layers"], len(classes)])
        theta = initial_weights(widths, params["activation"], rng)
        moments = np.zeros((2, len(theta)), np.float32)
        batch = min(params["batch_size"], len(x))
        rule = (
            list(ACTIVATIONS).index(params["activation"]),
            params["loss"] == "mse",
            float(params["learning_rate"]),
            float(params["l2"]),
        )
        losses: list[float] = []
        lowest, stalled = math.inf, 0
        with limit_threads(fold.threads):
            while len(losses) < params["epochs"] and stalled != params["patience"]:
                order, steps = rng.permutation(len(x)), len(losses) * math.ceil(len(x) / batch)
                loss = run_epoch(x, labels, weights, order, widths, theta, moments, steps, batch, *rule)
                if not math.isfinite(loss):
                    raise FloatingPointError("The network diverged: lower learning_rate.")
                stalled = 0 if loss < lowest - params["tolerance"] else stalled + 1
                lowest = min(lowest, loss)
                losses.append(loss)
        return FittedMlp(
            scaler, classes, widths, theta, params["activation"], params["loss"], np.array(losses), theta.size
        )
