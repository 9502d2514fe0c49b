"""Properties of the grey-level co-occurrence matrix (Haralick et al. 1973)."""

import numpy as np

from pavesearch.features.kernels import kernel


@kernel
def cooccurrence(levels: np.ndarray, distance: int) -> tuple[float, float, float, float]:
    """Contrast, correlation, energy and homogeneity of the symmetric matrix, averaged over four angles.

    A pair is counted under (difference, lower level above the darkest). Neighbours are alike, so only the
    first rows of that table fill, and only they are read.
    """
    height, width = levels.shape
    flat, darkest, brightest = levels.reshape(-1), np.uint8(255), np.uint8(0)
    for i in range(len(flat)):
        darkest, brightest = min(darkest, flat[i]), max(brightest, flat[i])
    span = np.int64(brightest) - np.int64(darkest) + 1
    counts = np.zeros(span * span, np.uint32)
    cells, ramp = np.empty(len(flat), np.uint16), np.empty(span)
    for i in range(span):
        ramp[i] = i
    slant = int(distance / np.sqrt(2.0) + 0.5)
    contrast = correlation = energy = homogeneity = 0.0
    for dy, dx in ((0, distance), (slant, slant), (distance, 0), (slant, -slant)):
        rows, length = height - dy, width - abs(dx)
        if rows <= 0 or length <= 0:  # no pairs: as on a flat patch
            correlation, energy, homogeneity = correlation + 1, energy + 1, homogeneity + 1
            continue
        last = _count_pairs(levels, dy, dx, darkest, np.uint16(span), cells, counts)
        pairs = rows * length
        squared_gaps = squared_counts = closeness = level_sum = level_squares = 0.0
        for gap in range(last // span + 1):
            row = counts[span * gap :]
            total = squares = first = second = 0.0
            for low in range(span - gap):
                count = np.float64(np.int32(row[low]))
                total += count
                squares += count * count
                first += count * ramp[low]
                second += count * ramp[low] * ramp[low]
                row[low] = 0
            squared_gaps += total * gap * gap
            closeness += total / (1 + gap * gap)
            squared_counts += squares / 2 if gap else squares  # off the diagonal, two cells share a count
            level_sum += first + total * gap / 2
            level_squares += second + first * gap + total * gap * gap / 2
        variance = level_squares / pairs - (level_sum / pairs) * (level_sum / pairs)
        contrast += squared_gaps / pairs
        correlation += 1 - squared_gaps / pairs / (2 * variance) if squared_gaps else 1.0
        energy += np.sqrt(squared_counts) / pairs
        homogeneity += closeness / pairs
    return contrast / 4, correlation / 4, energy / 4, homogeneity / 4


@kernel
def _count_pairs(
    levels: np.ndarray,
    dy: int,
    dx: int,
    darkest: np.uint8,
    stride: np.uint16,
    cells: np.ndarray,
    counts: np.ndarray,
) -> np.uint16:
    """Add one direction's pairs to `counts`, and return the last cell that was used.

    The picture is taken as one long line, since the ends of short lines do not vectorise. The pairs that
    wrap around its side go to cell 0, and are taken off again.
    """
    height, width = levels.shape
    here, used = levels.reshape(-1), cells[: (height - dy) * width]
    there = here[dy * width + dx :]
    for i in range(min(len(used), len(there))):
        low, high = min(here[i], there[i]), max(here[i], there[i])
        used[i] = np.uint16(high - low) * stride + np.uint16(low - darkest)
    for start in range(width - dx if dx > 0 else 0, len(used), width):
        for i in range(abs(dx)):
            used[start + i] = 0
    last = np.uint16(0)
    for i in range(len(used)):
        last = max(last, used[i])
    for i in range(len(used)):
        counts[used[i]] += 1
    counts[0] -= (height - dy) * abs(dx)
    return last
