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
        elif x.is_cuda and self.first and x.shape[-1] % self.pool == 0:
            pooled = self._as_one_product(x)
        else:
            pooled = functional.max_pool2d(self.norm(_convolve(x, self.conv.weight)), self.pool)
        return pooled.relu()  # ReLU commutes with the maximum, and by now there are far fewer values

    def _as_one_product(self, x: torch.Tensor) -> torch.Tensor:
        """The same as the plain layers. Three colours leave a GPU's convolution kernels mostly idle.

        So each pooling cell's surroundings become one row, and each filter a column per place in the cell.
        """
        pool, (width, _, kernel, _) = self.pool, self.conv.weight.shape
        window, before = kernel + pool, (kernel - 1) // 2  # a pixel more than is needed aligns the rows

        def windows(images: torch.Tensor, padding: tuple[int, int], stride: int) -> torch.Tensor:
            padded = functional.pad(images.permute(0, 2, 3, 1), (0, 0, *padding, *padding))
            return padded.unfold(1, window, stride).unfold(2, window, stride).permute(0, 1, 2, 4, 5, 3)

        cells = windows(x, (before, kernel - before), pool).flatten(3)
        filters = windows(self.conv.weight, (pool - 1, pool), 1).movedim(0, 2).reshape(pool**2 * width, -1)
        y, norm = functional.linear(cells, filters).view(-1, width), self.norm
        y = functional.batch_norm(
            y, norm.running_mean, norm.running_var, norm.weight, norm.bias, self.training
        )
        return y.view(*cells.shape[:3], pool**2, width).max(dim=3).values.permute(0, 3, 1, 2)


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
