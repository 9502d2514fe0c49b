"""The ridgelet network y = w₀ + Σₖ wₖ·φ((⟨Uₖ, z⟩ − bₖ) / aₖ), for one agent or a whole population.

Functions take any leading axes (the agents). Examples lie along the last axis of what they return.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

# The paper gives no bounds. These suit standardised inputs.
OUTPUT_BOUNDS = (-5.0, 5.0)
LOG_SCALE_BOUNDS = (math.log(0.2), math.log(5.0))
OFFSET_BOUNDS = (-3.0, 3.0)
DIRECTION_BOUNDS = (-1.0, 1.0)


@dataclass(frozen=True)
class Layout:
    """A network as one vector: [w₀ and w, for each output | log a | b | U₁ … U_K]."""

    columns: int
    units: int
    classes: int

    @property
    def outputs(self) -> int:
        """Two classes share one logistic output, as published; more get a softmax."""
        return 1 if self.classes == 2 else self.classes

    @property
    def output_size(self) -> int:
        return self.outputs * (self.units + 1)

    def bounds(self) -> np.ndarray:
        counts = [self.output_size, self.units, self.units, self.units * self.columns]
        return np.repeat([OUTPUT_BOUNDS, LOG_SCALE_BOUNDS, OFFSET_BOUNDS, DIRECTION_BOUNDS], counts, axis=0)

    def activations(self, ridges: torch.Tensor, examples: torch.Tensor) -> torch.Tensor:
        """(..., units, examples), from the part of the vectors after the output weights."""
        log_scale, offset, directions = ridges.split([self.units, self.units, self.units * self.columns], -1)
        directions = functional.normalize(directions.unflatten(-1, (self.units, -1)), dim=-1)
        weights = torch.cat([directions, -offset[..., None]], dim=-1) / log_scale.exp()[..., None]
        return mexican_hat(weights @ examples)  # one product for all agents and units

    def logits(self, vectors: torch.Tensor, examples: torch.Tensor) -> torch.Tensor:
        """(..., classes, examples)."""
        output, ridges = vectors.tensor_split([self.output_size], dim=-1)
        output = output.unflatten(-1, (self.outputs, -1))
        y = output[..., 1:] @ self.activations(ridges, examples) + output[..., :1]
        return functional.pad(y, (0, 0, 1, 0)) if self.classes == 2 else y


def as_examples(z: torch.Tensor) -> torch.Tensor:
    """Standardised rows as columns, with a row of ones that carries the offsets."""
    return functional.pad(z.T, (0, 0, 0, 1), value=1.0)


def mexican_hat(v: torch.Tensor) -> torch.Tensor:
    """φ(v) = (1 − v²)·exp(−v²/2), in three passes over memory."""
    exponent = torch.addcmul(v.new_zeros(()), v, v, value=-0.5)
    # φ is 0 to working precision out there, and a CPU is many times slower on denormal numbers.
    bell = (exponent.clamp(min=-40) if v.is_cpu else exponent).exp()
    return torch.addcmul(bell, bell, exponent, value=2)


class RidgeletNetwork(nn.Module):
    def __init__(self, layout: Layout, vector: np.ndarray) -> None:
        super().__init__()
        self.layout = layout
        self.vector = nn.Parameter(torch.tensor(vector, dtype=torch.float32))

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        return self.layout.logits(self.vector, as_examples(z)).T
