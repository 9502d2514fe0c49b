"""Augmentation itself: many pictures at once, on their device, each with its own random draws."""

import math

import torch
from torch.nn import functional

from pavesearch.models.networks.augment import Augmentation

# How many uniform numbers a picture gets for: mirroring, warping, lighting, focus, erasing.
_DRAWS = (3, 5, 5, 1, 4)
DRAWS = sum(_DRAWS)


def distort(pictures: torch.Tensor, kind: Augmentation, draws: torch.Tensor) -> torch.Tensor:
    """Change (n, side, side, 3) uint8 pictures by (n, DRAWS) uniform numbers. Returns floats in [0, 255]."""
    mirroring, warping, lighting, focusing, erasing = draws.T[:, :, None, None, None].split(_DRAWS)
    x = _mirror(pictures, kind, mirroring < 0.5).float()
    if kind.any_angle or kind.zoom or kind.stretch:
        x = _warp(x, kind, warping.flatten(1))
    if kind.focus:
        padded = functional.pad(x.permute(0, 3, 1, 2), (1, 1, 1, 1), mode="replicate")
        blurred = functional.avg_pool2d(padded, 3, stride=1).permute(0, 2, 3, 1)
        x = x.lerp(blurred, kind.focus * (2 * focusing[0] - 1))
    if kind.light:
        brightness, contrast = 1 + kind.light * (2 * lighting[:2] - 1)
        x = torch.addcmul(_mean(x) * brightness * (1 - contrast), x, brightness * contrast)
    if kind.tint:
        x *= 1 + kind.tint * (2 * torch.cat(lighting[2:].unbind(), dim=3) - 1)
    if kind.erase:
        x = _erase(x, *kind.erase, erasing)
    return x.clamp_(0, 255)


def _mean(x: torch.Tensor) -> torch.Tensor:
    return x.mean(dim=(1, 2, 3), keepdim=True)


def _mirror(x: torch.Tensor, kind: Augmentation, tosses: torch.Tensor) -> torch.Tensor:
    if kind.flips:
        x = torch.where(tosses[0], x.flip(1), x)
        x = torch.where(tosses[1], x.flip(2), x)
    elif kind.half_turns:
        x = torch.where(tosses[0], x.flip(1, 2), x)
    if kind.quarter_turns:
        x = torch.where(tosses[2], x.rot90(1, (1, 2)), x)
    return x


def _warp(x: torch.Tensor, kind: Augmentation, draws: torch.Tensor) -> torch.Tensor:
    """Rotate, crop and stretch in one resampling, with reflected borders."""
    angle = draws[0] * (2 * math.pi * kind.any_angle)
    height = 1 - kind.zoom * draws[1]
    width = height * (1 + kind.stretch * (2 * draws[2] - 1))
    right, down = (1 - height) * (2 * draws[3:] - 1)
    cos, sin = angle.cos(), angle.sin()
    matrices = torch.stack([width * cos, -height * sin, right, width * sin, height * cos, down], dim=1)
    x = x.permute(0, 3, 1, 2)
    grid = functional.affine_grid(matrices.view(-1, 2, 3), list(x.shape), align_corners=False)
    return functional.grid_sample(x, grid, padding_mode="reflection", align_corners=False).permute(0, 2, 3, 1)


def _erase(x: torch.Tensor, least: float, most: float, draws: torch.Tensor) -> torch.Tensor:
    side = (least + (most - least) * draws[0]).sqrt()
    top, left = (1 - side) * draws[1:3]
    centres = (torch.arange(x.shape[1], device=x.device) + 0.5) / x.shape[1]
    down, across = centres[:, None, None] - top, centres[:, None] - left
    inside = (draws[3] < 0.5) & (down >= 0) & (down < side) & (across >= 0) & (across < side)
    return torch.where(inside, _mean(x), x)
