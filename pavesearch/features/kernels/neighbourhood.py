"""Operations on each pixel's window: a median of any size, and ARCS-LBP codes."""

import numpy as np

from pavesearch.features.kernels import kernel

BLOCK = 4096  # pixels at a time, so that the working arrays stay in the first-level cache


@kernel
def window_median(padded: np.ndarray, size: int) -> np.ndarray:
    """The upper median of the window whose top left is each pixel; the last `size` − 1 lines are not valid.

    It is built bit by bit: a bit stays set if no more than half of the window lies below the trial value.
    `size` is at most 15, so that a count fits in a byte.
    """
    height, width = padded.shape
    result = np.zeros((height, width), np.uint8)
    source, flat = padded.reshape(-1), result.reshape(-1)
    end = height * width - (size - 1) * (width + 1)
    trial, below = np.empty(BLOCK, np.uint8), np.empty(BLOCK, np.uint8)
    half = np.uint8(size * size // 2)
    for start in range(0, end, BLOCK):
        median, length = flat[start:], min(BLOCK, end - start)
        for bit in range(8):
            for i in range(length):
                trial[i], below[i] = median[i] | (128 >> bit), 0
            for dy in range(size):
                line = source[start + dy * width :]
                for dx in range(0, size - 3, 4):
                    p = line[dx:]
                    for i in range(length):
                        t = trial[i]
                        below[i] += (p[i] < t) + (p[i + 1] < t) + (p[i + 2] < t) + (p[i + 3] < t)
                for dx in range(size - size % 4, size):
                    p = line[dx:]
                    for i in range(length):
                        below[i] += p[i] < trial[i]
            for i in range(length):
                median[i] = max(median[i], np.uint8(trial[i] * (below[i] <= half)))
    return result


@kernel
def attractive_codes(levels: np.ndarray, mean: int) -> np.ndarray:
    """The attractive code of each interior pixel. `mean` is the region's, rounded down."""
    height, width = levels.shape
    codes = np.empty((max(height - 2, 0), max(width - 2, 0)), np.uint8)
    region = np.uint8(mean)
    for y in range(height - 2):
        up, middle, down, row = levels[y], levels[y + 1], levels[y + 2], codes[y]
        for x in range(width - 2):
            c = middle[x + 1]
            g0, g1, g2, g3 = up[x], up[x + 1], up[x + 2], middle[x + 2]
            g4, g5, g6, g7 = down[x + 2], down[x + 1], down[x], middle[x]
            ring = np.uint16(g0 + g1 + g2 + g3 + g4 + g5 + g6 + g7)
            above = (
                (g0 >= c) + (g1 >= c) + (g2 >= c) + (g3 >= c) + (g4 >= c) + (g5 >= c) + (g6 >= c) + (g7 >= c)
            )
            row[x] = (
                ((g0 >= c) & (g4 >= c))
                + 2 * ((g1 >= c) & (g5 >= c))
                + 4 * ((g2 >= c) & (g6 >= c))
                + 8 * ((g3 >= c) & (g7 >= c))
                + 16 * (ring >= np.uint16(8 * c))  # the 3×3 mean
                + 32 * (region >= c)
                + 64 * (np.uint8(above) >= np.uint8(4))  # the 3×3 median
            )
    return codes
