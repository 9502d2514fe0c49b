"""Getting rows to a network: a copy that stays on the device, or a stream, and their conversion."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from pavesearch.models.networks.augment import Augmentation
from pavesearch.models.networks.distort import DRAWS, distort
from pavesearch.models.scaling import Scaler, whitening

WHITENING_FLOOR = 0.02  # directions with less variance than this are mostly noise
RESIDENT_SHARE = 0.3  # of a fit's GPU memory; the rest is for the network

# The last dataset that this process put on a GPU, by (contents, device). Trials mostly share one.
_resident: dict[tuple[str, torch.device], torch.Tensor] = {}


def forget_resident() -> None:
    _resident.clear()


def upload(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy to the device without waiting for the work that is queued there."""
    tensor = torch.from_numpy(values)
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


class Rows:
    """The rows of `x`, delivered on a device. With a `share` of its memory, they stay there if they fit."""

    def __init__(self, x: np.ndarray, device: torch.device, share: float = 0.0, key: str = "") -> None:
        self.x, self.device = x, device
        # Rows are converted this many at a time: few launches on a GPU, and within the cache on a CPU.
        self.chunk = max(1, (2**18 if device.type == "cpu" else 2**24) // math.prod(x.shape[1:]))
        self.copy = self._resident_copy(share, key) if share and device.type == "cuda" else None

    def __getitem__(self, rows: np.ndarray) -> torch.Tensor:
        if self.copy is None:
            return upload(self.x[rows], self.device)
        return self.copy.index_select(0, upload(rows, self.device))

    def _resident_copy(self, share: float, key: str) -> torch.Tensor | None:
        if (key, self.device) in _resident:
            return _resident[key, self.device]
        forget_resident()
        free, total = torch.cuda.mem_get_info(self.device)
        if self.x.nbytes > RESIDENT_SHARE * min(free, share * total):
            return None
        copy = torch.tensor(self.x, device=self.device)
        if key:
            _resident[key, self.device] = copy
        return copy


class Reader(Protocol):
    """How a network's input is made from a dataset's rows."""

    def stored(self, x: np.ndarray) -> np.ndarray:
        """The form in which rows travel to the device."""

    def batch(self, rows: torch.Tensor, random: np.random.Generator | None) -> torch.Tensor:
        """The network's input, from stored rows on the device. Only training passes `random`."""


@dataclass(frozen=True)
class Pictures:
    """RGB bytes, augmented and normalised on the device, in bfloat16 where the GPU has it."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    augmentation: Augmentation

    def stored(self, x: np.ndarray) -> np.ndarray:
        return x

    def batch(self, rows: torch.Tensor, random: np.random.Generator | None) -> torch.Tensor:
        device = rows.device
        if random is not None and self.augmentation != Augmentation():
            rows = distort(
                rows, self.augmentation, upload(random.random((len(rows), DRAWS), np.float32), device)
            )
        std = np.array(self.std)
        shift, scale = upload(np.array([-np.array(self.mean) / std, 1 / (255 * std)], np.float32), device)
        x = torch.addcmul(shift, rows, scale).permute(0, 3, 1, 2)
        fast = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
        return x.to(torch.bfloat16 if fast else torch.float32).contiguous(memory_format=torch.channels_last)


@dataclass(frozen=True)
class Table:
    """Feature rows, standardised as the training rows were."""

    scaler: Scaler
    whitening: np.ndarray | None = None

    @classmethod
    def fit(cls, x: np.ndarray, whiten: bool = False) -> "Table":
        """`whiten` also decorrelates the columns, as far as this many rows can tell their correlations."""
        scaler = Scaler.fit(x)
        if not whiten or not scaler.factor.any():
            return cls(scaler)
        return cls(scaler, whitening(scaler(x), WHITENING_FLOOR + x.shape[1] / len(x)))

    def stored(self, x: np.ndarray) -> np.ndarray:
        z = self.scaler(x).clip(-1e4, 1e4)  # squares of these stay finite in float32
        return (z if self.whitening is None else z @ self.whitening).astype(np.float32)

    def batch(self, rows: torch.Tensor, random: np.random.Generator | None) -> torch.Tensor:
        return rows
