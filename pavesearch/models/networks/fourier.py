"""Convolution by the convolution theorem, in real matrix products.

On a CPU an 8 x 8 kernel over a small map of many channels needs a tenth of the direct method's arithmetic.
Transforms this small are faster as matrices than as FFTs, and autograd differentiates them for free.
"""

from functools import lru_cache

import numpy as np
import torch


def fourier_conv(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """`conv2d(x, weight, padding="same")` for square maps and kernels."""
    batch, channels, side, _ = x.shape
    width, _, kernel, _ = weight.shape
    of_maps, of_kernels, (back_columns, back_rows) = _transforms(side, kernel)
    maps = _spectrum(x.permute(2, 3, 0, 1), *of_maps).view(-1, batch, channels)
    kernels = _spectrum(weight.permute(2, 3, 1, 0), *of_kernels).view(-1, channels, width)
    products = torch.bmm(maps, kernels).view(back_rows.shape[1] // 2, -1, batch * width)
    halfway = torch.bmm(back_columns.expand(len(products), -1, -1), products)
    y = (back_rows @ halfway.view(-1, side * batch * width)).view(side, side, batch, width)
    return y.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


def _spectrum(x: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """Transform the two leading axes: the result is (row frequency, column frequency x 3, the rest)."""
    side = len(x)
    halfway = (rows @ x.reshape(side, -1)).view(len(rows) // 2, 2 * side, -1)
    return torch.bmm(columns.expand(len(halfway), -1, -1), halfway)


Pair = tuple[torch.Tensor, torch.Tensor]


@lru_cache(maxsize=32)
def _transforms(side: int, kernel: int) -> tuple[Pair, Pair, Pair]:
    """The matrices that transform maps, that transform kernels, and that transform products back.

    A spectrum holds (re, im, re + im), because three real products p, q, r of those make one complex
    product: (p − q) + i(r − p − q).
    """
    period = side + kernel // 2  # long enough that whatever wraps round meets zeros
    half = period // 2 + 1  # real input: the other row frequencies are conjugates

    def waves(positions: np.ndarray) -> np.ndarray:
        return np.exp(2j * np.pi * np.outer(np.arange(period), positions) / period)

    def forward(basis: np.ndarray) -> Pair:
        rows = np.stack([basis[:half].real, basis[:half].imag], axis=1)
        columns = np.hstack([basis, 1j * basis])
        return _matrix(rows), _matrix(
            np.stack([columns.real, columns.imag, columns.real + columns.imag], axis=1)
        )

    inverse = waves(np.arange(side)).T / period
    columns = (inverse[:, :, None] * np.array([1 - 1j, -1 - 1j, 1j])).reshape(side, -1)
    rows = inverse[:, :half] * np.where(2 * np.arange(half) % period == 0, 1, 2)
    rows = np.stack([rows.real, -rows.imag], axis=2).reshape(side, -1)
    back = _matrix(np.vstack([columns.real, columns.imag])), _matrix(rows)
    return forward(waves(-np.arange(side))), forward(waves(np.arange(kernel) - (kernel - 1) // 2)), back


def _matrix(values: np.ndarray) -> torch.Tensor:
    return torch.tensor(values.reshape(-1, values.shape[-1]), dtype=torch.float32)
