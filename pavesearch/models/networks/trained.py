"""A network after training: its scores and its learnt features."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn

from pavesearch.models.base import Curves, Fitted
from pavesearch.models.networks.inputs import Reader, Rows
from pavesearch.models.networks.isolation import thread_limit
from pavesearch.models.networks.step import forward
from pavesearch.models.training import Classes, softmax


@torch.no_grad()
def outputs(network: nn.Module, reader: Reader, source: Rows, rows: np.ndarray) -> torch.Tensor:
    """What the network, in evaluation mode, makes of these rows."""
    network.eval()
    # A GPU library plans anew for each batch size, so all batches are filled to one size.
    size = min(max(source.chunk // 4, 16), 1 << (len(rows) - 1).bit_length())
    filled = np.resize(rows, -(-len(rows) // size) * size) if source.device.type == "cuda" else rows
    batches = (source[filled[start : start + size]] for start in range(0, len(filled), size))
    return torch.cat([forward(network, reader.batch(batch, None)) for batch in batches])[: len(rows)]


def apply(network: nn.Module, reader: Reader, x: np.ndarray, threads: int) -> np.ndarray:
    """`outputs` for rows that are in the host's memory."""
    given = x if len(x) else np.zeros((1, *x.shape[1:]), x.dtype)  # an empty result still has a width
    with thread_limit(threads):
        source = Rows(reader.stored(given), next(network.parameters()).device)
        return outputs(network, reader, source, np.arange(len(given)))[: len(x)].cpu().numpy()


@dataclass
class TrainedNetwork(Fitted):
    network: nn.Module  # for `embed`, a Sequential of body and head
    reader: Reader
    classes: Classes
    threads: int
    history: Curves = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.size = sum(parameter.numel() for parameter in self.network.parameters())

    def scores(self, x: np.ndarray) -> np.ndarray:
        logits = apply(self.network, self.reader, x, self.threads)
        return self.classes.widen(softmax(logits.astype(np.float64)))

    def embed(self, x: np.ndarray) -> np.ndarray:
        return apply(next(self.network.children()), self.reader, x, self.threads)

    def curves(self) -> Curves:
        return self.history
