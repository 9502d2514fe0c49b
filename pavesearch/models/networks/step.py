"""One step of Adam on the cross-entropy, with decoupled weight decay (AdamW), and the size of each step."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from pavesearch.models.base import Params

BETAS = (0.9, 0.999)
EPSILON = 1e-8
WARM_UP = 0.1  # the part of a cosine schedule in which the rate rises


def step_sizes(params: Params, steps: int) -> np.ndarray:
    """For every step: its rate with Adam's bias corrections folded in, and the factor that decays weights."""
    step = np.arange(1, steps + 1)
    rates = np.full(steps, float(params["rate"]))
    if params["schedule"] == "cosine":
        rates *= np.minimum(step / (WARM_UP * steps), 1) * (1 + np.cos(np.pi * (step - 1) / steps)) / 2
    corrected = rates * np.sqrt(1 - BETAS[1] ** step) / (1 - BETAS[0] ** step)
    return np.column_stack([corrected, np.maximum(1 - rates * params["weight_decay"], 0)]).astype(np.float32)


def forward(network: nn.Module, x: torch.Tensor) -> torch.Tensor:
    """The network's output in float32, computed in the precision of its input."""
    if x.dtype == torch.float32:
        return network(x)
    with torch.autocast(x.device.type, x.dtype, cache_enabled=False):
        return network(x).float()


class Step:
    """Trains a network on one batch per call, and returns its logits.

    The weights become views of one vector, so an update is a handful of kernels however many layers there
    are. (`torch.optim` also imports the compiler, which costs a fresh worker more than a small trial.)
    """

    def __init__(self, network: nn.Module, class_weights: torch.Tensor, smoothing: float) -> None:
        self.network, self.class_weights, self.smoothing = network, class_weights, smoothing
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.weights = _joined([parameter.detach() for parameter in self.parameters])
        parts = self.weights.split([parameter.numel() for parameter in self.parameters])
        for parameter, part in zip(self.parameters, parts, strict=True):
            parameter.data = _channels_first(part.view(_channels_last(parameter).shape))
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)

    def __call__(self, x: torch.Tensor, y: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
        logits = forward(self.network, x)
        loss = functional.cross_entropy(logits, y, self.class_weights)
        if self.smoothing:  # torch's own waits for the GPU, so its step could not be recorded
            loss = loss.lerp(-logits.log_softmax(dim=1).mean(), self.smoothing)
        gradient = _joined(list(torch.autograd.grad(loss, self.parameters, materialize_grads=True)))
        self.mean.lerp_(gradient, 1 - BETAS[0])
        self.square.lerp_(gradient.square_(), 1 - BETAS[1])
        rate, decay = sizes
        self.weights.mul_(decay).addcdiv_(self.mean * rate, self.square.sqrt().add_(EPSILON), value=-1)
        return logits.detach()


def _joined(tensors: list[torch.Tensor]) -> torch.Tensor:
    return torch.cat([_channels_last(tensor).reshape(-1) for tensor in tensors])


def _channels_last(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor


def _channels_first(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.permute(0, 3, 1, 2) if tensor.ndim == 4 else tensor
