"""Convolutions that compute only the samples which are kept."""

import numpy as np

from pavesearch.features.kernels import kernel

BLOCK = 1024  # pixels at a time, so that the sums stay in the first-level cache
TAPS_AT_ONCE = 4


@kernel
def wavelet_modulus(
    source: np.ndarray,
    ahead: np.ndarray,
    behind: np.ndarray,
    even: np.ndarray,
    odd: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i] = |Σ ψ(u)·source(i + u)| for a filter with ψ(−u) = conj ψ(u), so that taps come in pairs.

    Pair k reads the flat `source` at i + ahead[k] and i + behind[k], and has the weight even[k] + j·odd[k].
    The number of pairs is a multiple of `TAPS_AT_ONCE`.
    """
    real, imaginary = np.zeros(BLOCK, np.float32), np.zeros(BLOCK, np.float32)
    for start in range(0, len(out), BLOCK):
        pixels, block = source[start:], out[start : start + BLOCK]
        for k in range(0, len(ahead), TAPS_AT_ONCE):
            a0, a1, a2, a3 = (
                pixels[ahead[k] :],
                pixels[ahead[k + 1] :],
                pixels[ahead[k + 2] :],
                pixels[ahead[k + 3] :],
            )
            b0, b1, b2, b3 = (
                pixels[behind[k] :],
                pixels[behind[k + 1] :],
                pixels[behind[k + 2] :],
                pixels[behind[k + 3] :],
            )
            e0, e1, e2, e3 = even[k], even[k + 1], even[k + 2], even[k + 3]
            o0, o1, o2, o3 = odd[k], odd[k + 1], odd[k + 2], odd[k + 3]
            for i in range(len(block)):
                re = e0 * (a0[i] + b0[i]) + e1 * (a1[i] + b1[i]) + e2 * (a2[i] + b2[i]) + e3 * (a3[i] + b3[i])
                im = o0 * (a0[i] - b0[i]) + o1 * (a1[i] - b1[i]) + o2 * (a2[i] - b2[i]) + o3 * (a3[i] - b3[i])
                real[i] += re
                imaginary[i] += im
        for i in range(len(block)):
            block[i] = np.sqrt(real[i] * real[i] + imaginary[i] * imaginary[i])
            real[i] = imaginary[i] = 0


@kernel
def smooth_rows(picture: np.ndarray, weights: np.ndarray, step: int) -> np.ndarray:
    """Every `step`-th row, smoothed down the columns by symmetric `weights`, with reflected borders."""
    height, width = picture.shape
    radius = len(weights) // 2
    result = np.empty(((height + step - 1) // step, width), np.float32)
    for k in range(len(result)):
        target, line, weight = result[k], picture[k * step], weights[radius]
        for x in range(width):
            target[x] = weight * line[x]
        for offset in range(1, radius + 1):
            above, below = (
                picture[_reflect(k * step - offset, height)],
                picture[_reflect(k * step + offset, height)],
            )
            weight = weights[radius + offset]
            for x in range(width):
                target[x] += weight * (above[x] + below[x])
    return result


@kernel
def gradient(grey: np.ndarray, bell: np.ndarray, slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A picture correlated with `slope` along x and `bell` along y, and the reverse; borders are reflected.

    The kernels are given from their centres outwards, with a multiple of three taps after the centre.
    """
    height, width = grey.shape
    radius = len(bell) - 1
    across, down = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    smooth_line, slope_line = (
        np.empty(width + 2 * radius, np.float32),
        np.empty(width + 2 * radius, np.float32),
    )
    smoothed, sloped = smooth_line[radius:], slope_line[radius:]
    for y in range(height):
        line, out_x, out_y, centre = grey[y], across[y], down[y], bell[0]
        for x in range(width):
            smoothed[x], sloped[x] = centre * line[x], 0
        for k in range(1, radius, 3):
            b0, b1, b2, s0, s1, s2 = bell[k], bell[k + 1], bell[k + 2], slope[k], slope[k + 1], slope[k + 2]
            u0, d0 = grey[_reflect(y - k, height)], grey[_reflect(y + k, height)]
            u1, d1 = grey[_reflect(y - k - 1, height)], grey[_reflect(y + k + 1, height)]
            u2, d2 = grey[_reflect(y - k - 2, height)], grey[_reflect(y + k + 2, height)]
            for x in range(width):
                even = b0 * (d0[x] + u0[x]) + b1 * (d1[x] + u1[x]) + b2 * (d2[x] + u2[x])
                odd = s0 * (d0[x] - u0[x]) + s1 * (d1[x] - u1[x]) + s2 * (d2[x] - u2[x])
                smoothed[x] += even
                sloped[x] += odd
        for k in range(radius):
            for x in (-1 - k, width + k):
                source = _reflect(x, width)
                smooth_line[radius + x], slope_line[radius + x] = smoothed[source], sloped[source]
        for x in range(width):
            out_x[x], out_y[x] = 0, centre * sloped[x]
        for k in range(1, radius, 3):
            b0, b1, b2, s0, s1, s2 = bell[k], bell[k + 1], bell[k + 2], slope[k], slope[k + 1], slope[k + 2]
            left, right = smooth_line[radius - k - 2 :], smooth_line[radius + k :]
            for x in range(width):
                out_x[x] += (
                    s0 * (right[x] - left[x + 2])
                    + s1 * (right[x + 1] - left[x + 1])
                    + s2 * (right[x + 2] - left[x])
                )
            left, right = slope_line[radius - k - 2 :], slope_line[radius + k :]
            for x in range(width):
                out_y[x] += (
                    b0 * (right[x] + left[x + 2])
                    + b1 * (right[x + 1] + left[x + 1])
                    + b2 * (right[x + 2] + left[x])
                )
    return across, down


@kernel
def _reflect(index: int, length: int) -> int:
    while not 0 <= index < length:
        index = -index - 1 if index < 0 else 2 * length - index - 1
    return index
