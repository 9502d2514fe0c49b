"""The first block's training pass on a CPU, with the same result as its plain layers.

Its full-size map is most of the network's work. But the batch statistics of a convolution follow from the
moments of the input's patches, and pooling keeps one value in sixteen. So the map is read once, and the way
back touches only the patches that won.
"""

from typing import Any

import numpy as np
import torch
from numba import njit, uintp
from torch import nn
from torch.nn import functional

KERNEL, COLOURS = 8, 3  # constants, so that the loops below are unrolled
BEFORE, AFTER = (KERNEL - 1) // 2, KERNEL // 2
LINE = KERNEL * COLOURS


def convolve_normalise_pool(
    x: torch.Tensor, weight: torch.Tensor, norm: nn.BatchNorm2d, pool: int
) -> torch.Tensor:
    """`max_pool2d(norm(conv2d(x, weight, padding="same")), pool)` in training mode, for pictures `x`."""
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
    patch_mean, patch_covariance = _patch_moments(x)
    filters = weight.permute(0, 2, 3, 1).flatten(1)
    mean, variance = filters @ patch_mean, ((filters @ patch_covariance) * filters).sum(dim=1).clamp(min=0)
    count = x.numel() // COLOURS
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
    gain = (norm.weight * (variance + norm.eps).rsqrt())[:, None, None]
    maxima = _PooledConvolution.apply(x, weight * gain[:, None], pool)
    return maxima + norm.bias[:, None, None] - mean[:, None, None] * gain


class _PooledConvolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor, pool: int) -> torch.Tensor:
        padded = functional.pad(x, (BEFORE, AFTER) * 2).contiguous(memory_format=torch.channels_last)
        # A few pictures at a time, so that the map stays in the cache.
        maps = (functional.conv2d(part, weight) for part in padded.split(max(1, 2**14 // x.shape[2] ** 2)))
        pooled = [functional.max_pool2d(y, pool, return_indices=True) for y in maps]
        maxima, places = map(torch.cat, zip(*pooled, strict=True))
        context.save_for_backward(padded, places)
        return maxima

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[None, torch.Tensor, None]:
        tensors = (*context.saved_tensors, gradient)
        sums = _weighted_patches(*(tensor.permute(0, 2, 3, 1).contiguous().numpy() for tensor in tensors))
        return None, torch.from_numpy(sums).view(-1, KERNEL, KERNEL, COLOURS).permute(0, 3, 1, 2), None


@njit(cache=True, fastmath=True)
def _weighted_patches(padded: np.ndarray, places: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """For each filter, the sum of its winning patches times their gradients."""
    height, filters = padded.shape[1], places.shape[3]
    side = height - KERNEL + 1
    starts = np.array([(place % side * height + place // side) * LINE for place in range(side * side)])
    strips = np.empty(side * height * LINE, np.float32)  # every column of patches, so each is contiguous
    sums = np.zeros((filters, KERNEL * LINE), np.float32)
    for picture in range(len(padded)):
        lines = padded[picture].reshape(height, -1)
        for across, down in np.ndindex(side, height):
            for offset in range(LINE):
                target = uintp((across * height + down) * LINE + offset)
                strips[target] = lines[down, uintp(across * COLOURS + offset)]
        winners, weights = places[picture].reshape(-1, filters), gradient[picture].reshape(-1, filters)
        for cell, channel in np.ndindex(winners.shape):
            weight, start = weights[cell, channel], uintp(starts[winners[cell, channel]])
            if weight != 0:
                for offset in range(uintp(KERNEL * LINE)):
                    sums[channel, offset] += weight * strips[start + offset]
    return sums


def _patch_moments(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean and covariance of all zero-padded patches, flattened as (row, column, colour)."""
    side = x.shape[2]
    # A patch's row i visits the picture's rows from i − BEFORE on. All i agree but for a few at the edges,
    # so sums are taken over bands of rows (and of columns) in which they do.
    first = np.arange(KERNEL) - BEFORE
    cuts = np.unique(np.clip([first, first + side], 0, side))
    visits = ((cuts[:-1] >= first[:, None]) & (cuts[:-1] < first[:, None] + side)).astype(np.float64)
    planes = functional.pad(x.permute(1, 2, 3, 0), (0, 0, KERNEL - 1, KERNEL - 1, 0, KERNEL - 1))
    cells = _lagged_products(planes.contiguous().flatten(2).numpy(), cuts, len(x))
    count = len(x) * side * side
    products = _arrange(visits @ cells @ visits.T) / count
    sums = np.add.reduceat(np.add.reduceat(x.sum(dim=0).double().numpy(), cuts[:-1], 1), cuts[:-1], 2)
    mean = (visits @ sums @ visits.T).transpose(1, 2, 0).ravel() / count
    return torch.tensor(mean, dtype=torch.float32), torch.tensor(
        products - np.outer(mean, mean), dtype=torch.float32
    )


@njit(cache=True, fastmath=True)
def _lagged_products(planes: np.ndarray, cuts: np.ndarray, batch: int) -> np.ndarray:
    """Σ x[c, u, v]·x[d, u + down, v + across] over the batch and over each cell of the bands."""
    bands = len(cuts) - 1
    cells = np.zeros((KERNEL, COLOURS, COLOURS, 2 * KERNEL - 1, bands, bands))
    margin = uintp((KERNEL - 1) * batch)
    for row_band in range(bands):
        for u in range(cuts[row_band], cuts[row_band + 1]):
            for down, d, across, band in np.ndindex(KERNEL, COLOURS, 2 * KERNEL - 1, bands):
                red = green = blue = np.float32(0)
                for index in range(uintp(cuts[band] * batch), uintp(cuts[band + 1] * batch)):
                    other = planes[d, u + down, index + uintp(across * batch)]
                    red += planes[0, u, index + margin] * other
                    green += planes[1, u, index + margin] * other
                    blue += planes[2, u, index + margin] * other
                for c, total in enumerate((red, green, blue)):
                    cells[down, c, d, across, row_band, band] += total
    return cells


@njit(cache=True)
def _arrange(lagged: np.ndarray) -> np.ndarray:
    """From sums by (lag, place in the patch) to the symmetric matrix by (place, place)."""
    products = np.empty((KERNEL * LINE, KERNEL * LINE))
    for i, j, c in np.ndindex(KERNEL, KERNEL, COLOURS):
        for down, k, d in np.ndindex(KERNEL - i, KERNEL, COLOURS):
            one, other = i * LINE + j * COLOURS + c, (i + down) * LINE + k * COLOURS + d
            products[one, other] = products[other, one] = lagged[down, c, d, k - j + KERNEL - 1, i, j]
    return products
