"""Where a photo's patches lie: the coverage rule, and clean pavement away from any mark."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from pavesearch.data.annotations.marks import Marks, Size

# Our choices.
MOST_MIXED = 0.1  # other classes, as a share of the patch's own
MOST_OVERLAP = 0.25  # with earlier patches of the class
CLEARANCE = 0.25  # around a clean patch, in patch sides
FEWEST_NEGATIVES = 2

LEFT_OUT = ""  # the class of marks that give no patches, but are still damage

Corner = tuple[int, int]


@dataclass(frozen=True)
class Windows:
    damage: dict[str, list[Corner]]
    clean: list[Corner]


def place_windows(
    marks: Mapping[str, Marks], photo: Size, side: int, coverage: float, negatives: int | None, seed: int
) -> Windows:
    random = np.random.default_rng(seed)
    # A grid that began at 0 would keep step with JPEG's blocks, which patches on boxes do not: a shortcut.
    across, down = (_half_steps(length, side, int(random.integers(side // 2))) for length in photo)
    grid = list(product(across, down))

    def count(pixels: np.ndarray, corner: Corner, margin: int = 0) -> int:
        x, y = corner
        return cv2.countNonZero(
            pixels[max(y - margin, 0) : y + side + margin, max(x - margin, 0) : x + side + margin]
        )

    def apart(corners: Iterator[Corner], most_overlap: float) -> Iterator[Corner]:
        taken = np.zeros(photo[::-1], np.uint8)
        for x, y in corners:
            if count(taken, (x, y)) <= most_overlap * side**2:
                taken[y : y + side, x : x + side] = 1
                yield x, y

    def shows(own: Marks, corner: Corner) -> bool:
        covered = count(own.pixels, corner)
        mixed = sum(count(other.pixels, corner) for other in marks.values() if other is not own)
        return covered >= coverage * side**2 and mixed <= MOST_MIXED * covered

    damage = {}
    for name, own in marks.items():
        if name != LEFT_OUT:
            corners = [corner for box in sorted(own.boxes) for corner in _along(box, side, photo)]
            if own.outlined:
                central = {corner: count(own.pixels, corner, -(side // 4)) for corner in grid}
                corners += sorted(filter(central.get, grid), key=lambda corner: -central[corner])
            damage[name] = list(apart((corner for corner in corners if shows(own, corner)), MOST_OVERLAP))

    if negatives is None:
        negatives = max(FEWEST_NEGATIVES, sum(map(len, damage.values())))
    shuffled, margin = (grid[i] for i in random.permutation(len(grid))), round(CLEARANCE * side)
    clear = (at for at in shuffled if not any(count(each.pixels, at, margin) for each in marks.values()))
    return Windows(damage, [corner for _, corner in zip(range(negatives), apart(clear, 0), strict=False)])


def _half_steps(length: int, side: int, offset: int) -> list[int]:
    """The middle halves of patches that start here leave no gaps."""
    step = side // 2
    return np.unique(np.arange(offset - step, length, step).clip(0, length - side)).tolist()


def _along(box: list[int], side: int, photo: Size) -> Iterator[Corner]:
    """Patches in a row on the box's longer centre line, since its corners are often sound."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    patches = max(1, round(max(width, height) / side))
    for number in range(patches):
        share = (number + 0.5) / patches
        across, down = (share, 0.5) if width >= height else (0.5, share)
        x, y = int(left + across * width - side / 2), int(top + down * height - side / 2)
        yield min(max(x, 0), photo[0] - side), min(max(y, 0), photo[1] - side)
