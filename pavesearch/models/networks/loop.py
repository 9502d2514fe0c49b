"""The training loop of every network."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from pavesearch.models.base import Curves, Fold, Params
from pavesearch.models.networks.inputs import Reader, Rows, upload
from pavesearch.models.networks.pace import STEPS_PER_TURN, Pace
from pavesearch.models.networks.replay import Replayed
from pavesearch.models.networks.step import Step, step_sizes
from pavesearch.models.networks.stopping import EarlyStopping, hold_back
from pavesearch.models.networks.trained import TrainedNetwork, outputs
from pavesearch.models.training import Classes, row_weights

# Reading a result makes the host wait, and a GPU then idles until its queue is filled again.
GPU_EPOCHS_PER_CHECK = 10


def train(fold: Fold, params: Params, build: Callable[[int], nn.Module], reader: Reader) -> TrainedNetwork:
    """Train `build(number of classes)` on `fold.train`. Call it through `isolated`.

    `params` holds `rate`, `epochs`, `batch_size` and the `LOOP_PARAMETERS`.
    """
    classes, _ = Classes.of(fold)
    rows, held = hold_back(fold, params["holdout"]) if params["patience"] else (fold.train, fold.train[:0])
    training = _Training(fold, params, build(len(classes)), reader, classes, rows)
    stopping = EarlyStopping(training.network, params["patience"])
    read = training.pace.read
    watched = fold.valid[training.labels[fold.valid] >= 0]
    measured: dict[str, list[torch.Tensor]] = {"train": [], "valid": []}
    for epoch in range(params["epochs"]):
        measured["train"].append(training.epoch(epoch))
        if len(watched):
            measured["valid"].append(training.evaluate(watched))
        if len(held) and stopping.is_due(read(training.evaluate(held))[0]):
            break
        if fold.device == "cpu" or epoch % GPU_EPOCHS_PER_CHECK == 0:
            _require_finite(read(measured["train"][-1]), params)
    stopping.restore_best()
    # The last step may have ruined the weights after the last loss was measured.
    _require_finite(read(training.evaluate(rows[:1]) + measured["train"][-1]), params)
    return TrainedNetwork(training.network, reader, classes, fold.threads, _curves(measured))


class _Training:
    """One network with its data, optimizer and random stream."""

    def __init__(
        self,
        fold: Fold,
        params: Params,
        network: nn.Module,
        reader: Reader,
        classes: Classes,
        rows: np.ndarray,
    ) -> None:
        self.device = torch.device(fold.device)
        self.network, self.reader, self.rows = network.to(self.device), reader, rows.astype(np.int64)
        stored = reader.stored(fold.x)
        self.source = Rows(stored, self.device, fold.gpu_share, fold.x_key if stored is fold.x else "")
        self.pace = Pace(self.device)
        self.random = np.random.default_rng(fold.seed)
        self.labels = np.where(np.isin(fold.y, classes.seen), np.searchsorted(classes.seen, fold.y), -1)

        class_weights = np.ones(len(classes), np.float32)
        class_weights[self.labels[rows]] = row_weights(self.labels[rows], params["balanced"])
        self.class_weights = upload(class_weights, self.device)
        self.step = Replayed(Step(self.network, self.class_weights, params["smoothing"]))
        self.batch_size = max(2, min(params["batch_size"], len(rows)))  # batch normalisation needs two
        steps = math.ceil(len(rows) / self.batch_size)
        sizes = step_sizes(params, params["epochs"] * steps)
        self.step_sizes = upload(sizes.reshape(params["epochs"], steps, -1), self.device)

    def epoch(self, epoch: int) -> torch.Tensor:
        """Train on every row once, and return the loss and accuracy on the way."""
        self.network.train()
        sizes = self.step_sizes[epoch].unbind()
        # The last batch is filled from the first, so that every step has one shape.
        order = np.resize(self.random.permutation(self.rows), (len(sizes), self.batch_size))
        labels = upload(self.labels[order], self.device)
        logits = torch.empty((*order.shape, len(self.class_weights)), device=self.device)
        per_chunk = max(1, self.source.chunk // self.batch_size)
        for first in range(0, len(order), per_chunk):
            chunk = self.reader.batch(self.source[order[first : first + per_chunk].ravel()], self.random)
            for index, x in enumerate(chunk.split(self.batch_size), first):
                logits[index] = self.step(x, labels[index], sizes[index])
                if index % STEPS_PER_TURN == 0:
                    self.pace.end_turn()
        return self._measure(logits.flatten(0, 1), labels.flatten())

    def evaluate(self, rows: np.ndarray) -> torch.Tensor:
        """The loss and accuracy on these rows. It changes no weight and draws no random number."""
        logits = outputs(self.network, self.reader, self.source, rows.astype(np.int64))
        return self._measure(logits, upload(self.labels[rows], self.device))

    def _measure(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        loss = functional.cross_entropy(logits, labels, self.class_weights)
        return torch.stack([loss, (logits.argmax(dim=1) == labels).float().mean()])


def _require_finite(measures: list[float], params: Params) -> None:
    if not all(map(math.isfinite, measures)):
        raise FloatingPointError(f"Training diverged: the loss is not finite. Lower rate={params['rate']:g}.")


def _curves(measured: dict[str, list[torch.Tensor]]) -> Curves:
    curves = {}
    for part, epochs in measured.items():
        if epochs:
            curves[f"{part}_loss"], curves[f"{part}_accuracy"] = torch.stack(epochs).T.tolist()
    return curves
