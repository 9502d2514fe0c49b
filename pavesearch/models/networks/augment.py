"""Named augmentations. The host draws the random numbers, so every device sees the same pictures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Augmentation:
    """How far a training picture may be changed. Each amount is drawn uniformly, per picture."""

    half_turns: bool = False  # keeps every crack's direction
    flips: bool = False  # swaps the two diagonals, and nothing else
    quarter_turns: bool = False  # makes a longitudinal crack transverse
    any_angle: bool = False
    zoom: float = 0.0  # the part of the side that a crop may lose
    stretch: float = 0.0
    light: float = 0.0  # brightness and contrast
    tint: float = 0.0  # each channel's gain
    focus: float = 0.0  # 1 ranges from a 3 x 3 blur to the matching unsharp mask
    erase: tuple[float, float] | None = None  # the least and most area of a patch, on every other picture


AUGMENTATIONS = {
    "none": Augmentation(),
    "gentle": Augmentation(half_turns=True, light=0.2),
    "flips": Augmentation(flips=True, light=0.2),
    # Alshawabkeh et al. (2023) and the ridgelet paper name kinds of change; the amounts are our choice.
    "deep-features": Augmentation(flips=True, quarter_turns=True, light=0.2),
    "ridgelet": Augmentation(
        flips=True, any_angle=True, zoom=0.2, stretch=0.1, light=0.2, tint=0.2, focus=1.0, erase=(0.02, 0.1)
    ),
}
