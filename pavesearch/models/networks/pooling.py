"""Batch normalisation and max pooling in one, without ever writing the normalised map."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional


def gain_signs(norm: nn.BatchNorm2d) -> torch.Tensor:
    return torch.where(norm.weight < 0, -1.0, 1.0)


def normalise_and_pool(y: torch.Tensor, signs: torch.Tensor, norm: nn.BatchNorm2d, pool: int) -> torch.Tensor:
    """`max_pool2d(norm(signs * y), pool)`, for a `y` whose channels already carry the `gain_signs`.

    Normalising is then an increasing function of `y`, so it can wait until the maxima have been picked.
    """
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
    if norm.training:
        maxima, mean, variance = _MaximaAndMoments.apply(y, pool)
        count = y.numel() // y.shape[1]
        with torch.no_grad():
            norm.running_mean.lerp_(signs * mean, norm.momentum)
            norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
    else:
        maxima, mean, variance = functional.max_pool2d(y, pool), signs * norm.running_mean, norm.running_var
    gain = signs * norm.weight * (variance + norm.eps).rsqrt()
    return torch.addcmul((norm.bias - mean * gain)[:, None, None], maxima, gain[:, None, None])


class _MaximaAndMoments(torch.autograd.Function):
    """The pooled map with each channel's mean and variance. Going back, it overwrites the map."""

    @staticmethod
    def forward(context: Any, y: torch.Tensor, pool: int) -> tuple[torch.Tensor, ...]:
        maxima, places = functional.max_pool2d(y, pool, return_indices=True)
        mean, variance = torch.batch_norm_update_stats(y, None, None, 0.0)
        context.save_for_backward(y, places, mean)
        return maxima, mean, variance

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        y, places, mean = context.saved_tensors
        of_maxima, of_mean, of_variance = gradients
        count = y.numel() // y.shape[1]
        slope = of_variance * (2 / count)
        offset = of_mean / count - slope * mean
        # One row of the map at a time, so that the vector units are not held to `channels` numbers.
        _, channels, _, side = y.shape
        rows = y.permute(0, 2, 3, 1).contiguous().flatten(2)
        torch.addcmul(offset.repeat(side), rows, slope.repeat(side), out=rows)
        places = places.permute(0, 2, 3, 1) * channels + torch.arange(channels, device=y.device)
        rows.flatten(1).scatter_add_(1, places.flatten(1), of_maxima.permute(0, 2, 3, 1).flatten(1))
        return rows.unflatten(2, (side, channels)).permute(0, 3, 1, 2), None
