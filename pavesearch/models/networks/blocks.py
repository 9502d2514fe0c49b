"""The layers of `cnn`: blocks of convolution, batch normalisation, ReLU and max pooling."""

import torch
from torch import nn
from torch.nn import functional

from pavesearch.models.networks.fourier import fourier_conv

# (kernel, pool) of each block: Hoang et al. (2022), Table 1. Deeper networks go on with the last pair.
BLOCKS = ((8, 4), (8, 2), (6, 2), (4, 2), (3, 2))


class Block(nn.Module):
    def __init__(self, channels: int, width: int, kernel: int, pool: int, first: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, width, kernel, bias=False)  # the normalisation would cancel a bias
        self.norm = nn.BatchNorm2d(width)
        self.pool, self.first = pool, first

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if x.is_cpu and self.training and self.first:
            from pavesearch.models.networks.first_block import convolve_normalise_pool  # imports Numba

            pooled = convolve_normalise_pool(x, self.conv.weight, self.norm, self.pool)
        else:
            pooled = functional.max_pool2d(self.norm(_convolve(x, self.conv.weight)), self.pool)
        return pooled.relu()  # ReLU commutes with the maximum, and by now there are far fewer values


def _convolve(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Convolution with 'same' padding."""
    (_, channels, side, _), kernel = x.shape, weight.shape[-1]
    if x.is_cpu and kernel >= 6 and channels >= 16 and side <= 32:
        return fourier_conv(x, weight)
    return functional.conv2d(functional.pad(x, ((kernel - 1) // 2, kernel // 2) * 2), weight)


class BlockNetwork(nn.Sequential):
    """Blocks with 'same' padding, then one linear layer. A pool shrinks to fit a map smaller than itself."""

    def __init__(self, side: int, width: int, depth: int, classes: int) -> None:
        self.built_from = side, width, depth, classes  # for a saved model
        blocks, channels = [], 3
        for index in range(depth):
            kernel, pool = BLOCKS[min(index, len(BLOCKS) - 1)]
            pool = min(pool, side)
            blocks.append(Block(channels, width, kernel, pool, first=index == 0))
            channels, side = width, side // pool
        super().__init__(nn.Sequential(*blocks, nn.Flatten()), nn.Linear(width * side * side, classes))
