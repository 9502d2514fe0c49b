"""Grey levels, projections and their moments."""

import numpy as np

from pavesearch.features.kernels import kernel

FLAT = 1e-4  # a filter response this small is rounding noise

Summary = tuple[float, float, float, float, float]


@kernel
def split_grey(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """0.299R + 0.587G + 0.114B, as float32 and rounded to uint8 with halves going up."""
    height, width, _ = image.shape
    grey = np.empty((height, width), np.float32)
    levels = np.empty((height, width), np.uint8)
    rgb, flat_grey, flat_levels = image.reshape(-1), grey.reshape(-1), levels.reshape(-1)
    for i in range(height * width):
        thousandths = np.float32(np.int32(299 * rgb[3 * i] + 587 * rgb[3 * i + 1] + 114 * rgb[3 * i + 2]))
        flat_grey[i] = thousandths * np.float32(0.001)
        flat_levels[i] = np.int32((thousandths + np.float32(500.5)) * np.float32(0.001))
    return grey, levels


@kernel
def summarise(values: np.ndarray) -> Summary:
    """The minimum, mean, standard deviation, skewness and maximum of a profile."""
    low = high = values[0]
    total = second = third = 0.0
    for i in range(len(values)):
        low, high, total = min(low, values[i]), max(high, values[i]), total + values[i]
    mean = total / len(values)
    for i in range(len(values)):
        deviation = values[i] - mean
        second += deviation * deviation
        third += deviation * deviation * deviation
    std = np.sqrt(second / len(values))
    return low, mean, std, third / len(values) / (std * std * std) if std > 1e-9 else 0.0, high


@kernel
def project(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sums down the columns, along the rows, along x + y = k and along x − y = k."""
    height, width = picture.shape
    vertical, horizontal = np.zeros(width), np.zeros(height)
    rising, falling = np.zeros(height + width - 1), np.zeros(height + width - 1)
    for y in range(height):
        row, rising_part, falling_part = picture[y], rising[y:], falling[height - 1 - y :]
        total = 0.0
        for x in range(width):
            vertical[x] += row[x]
            rising_part[x] += row[x]
            falling_part[x] += row[x]
            total += row[x]
        horizontal[y] = total
    return vertical, horizontal, rising, falling


@kernel
def edge_maps(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """|R₀|, |R₉₀| and √(R₀² + R₉₀²), each scaled to 0-255 by its own maximum."""
    height, width = across.shape
    maps = np.empty((3, height, width), np.uint8)
    dx, dy = across.reshape(-1), down.reshape(-1)
    # Floats that are not negative are ordered as their bits are, and an integer maximum vectorises.
    top_x = top_y = top_both = np.int32(0)
    for i in range(len(dx)):
        xx, yy = dx[i] * dx[i], dy[i] * dy[i]
        top_x = max(top_x, np.float32(xx).view(np.int32))
        top_y = max(top_y, np.float32(yy).view(np.int32))
        top_both = max(top_both, np.float32(xx + yy).view(np.int32))
    gain_x, gain_y, gain_both, half = _gain(top_x), _gain(top_y), _gain(top_both), np.float32(0.5)
    map_x, map_y, map_both = maps[0].reshape(-1), maps[1].reshape(-1), maps[2].reshape(-1)
    for i in range(len(dx)):
        map_x[i] = np.int32(abs(dx[i]) * gain_x + half)
        map_y[i] = np.int32(abs(dy[i]) * gain_y + half)
        map_both[i] = np.int32(np.sqrt(dx[i] * dx[i] + dy[i] * dy[i]) * gain_both + half)
    return maps


@kernel
def _gain(squared_bits: np.int32) -> np.float32:
    top = np.sqrt(np.int32(squared_bits).view(np.float32))
    return np.float32(255 / top if top > FLAT else 0.0)


@kernel
def line_profile(picture: np.ndarray, axis: int, divisor: int) -> tuple[np.ndarray, Summary]:
    """The means of an 8-bit picture's columns (axis 0) or rows (axis 1) over `divisor`, and their summary."""
    height, width = picture.shape
    sums = np.zeros(height if axis else width, np.int32)
    for y in range(height):
        row = picture[y]
        if axis:
            total = np.int32(0)
            for x in range(width):
                total = np.int32(total + row[x])
            sums[y] = total
        else:
            for x in range(width):
                sums[x] += row[x]
    profile = np.empty(len(sums))
    for i in range(len(sums)):
        profile[i] = sums[i] / (width if axis else height) / divisor
    return profile, summarise(profile)


@kernel
def colour_moments(image: np.ndarray) -> np.ndarray:
    """A row each for red, green and blue: mean, standard deviation, skewness."""
    height, width, _ = image.shape
    rgb = image.reshape(-1)
    # Power sums in 96 lanes of 32 bits, emptied before 256 cubes can overflow one.
    sums = np.zeros((3, 3), np.int64)
    for block in range(0, len(rgb), 96 * 256):
        lanes = np.zeros((3, 96), np.uint32)
        first, second, third = lanes[0], lanes[1], lanes[2]
        for start in range(block, min(block + 96 * 256, len(rgb)), 96):
            values = rgb[start : start + 96]
            for i in range(len(values)):
                first[i] += values[i]
                second[i] += values[i] * values[i]
                third[i] += values[i] * values[i] * values[i]
        for power in range(3):
            for i in range(96):
                sums[i % 3, power] += lanes[power, i]
    moments, count = np.zeros((3, 3)), height * width
    for channel in range(3):
        # Centred on a whole number in exact arithmetic, so that a nearly flat patch loses no digits.
        s1, s2, s3 = sums[channel, 0], sums[channel, 1], sums[channel, 2]
        c = (s1 + count // 2) // count
        m1 = (s1 - count * c) / count
        m2 = (s2 - 2 * c * s1 + count * c * c) / count
        m3 = (s3 - 3 * c * s2 + 3 * c * c * s1 - count * c * c * c) / count
        std = np.sqrt(m2 - m1 * m1)
        moments[channel, 0], moments[channel, 1] = c + m1, std
        if std > 0:
            moments[channel, 2] = (m3 - 3 * m1 * m2 + 2 * m1 * m1 * m1) / (std * std * std)
    return moments


@kernel
def strongest_response(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """The largest |R_β| over β = 0°, 45°, 90° and 135°. The larger diagonal one is (|R₀| + |R₉₀|)/√2."""
    result = np.empty(across.shape, np.float32)
    dx, dy, flat = across.reshape(-1), down.reshape(-1), result.reshape(-1)
    for i in range(len(flat)):
        strongest = max(abs(dx[i]), abs(dy[i]), (abs(dx[i]) + abs(dy[i])) * np.float32(np.sqrt(0.5)))
        flat[i] = strongest if strongest > FLAT else np.float32(0)
    return result


@kernel
def valleys(xx: np.ndarray, yy: np.ndarray, xy: np.ndarray, gain: float) -> np.ndarray:
    """The Hessian's larger eigenvalue less the other's magnitude, or 0: high on lines, low on spots."""
    result = np.empty(xx.shape, np.float32)
    a, b, c, flat = xx.reshape(-1), yy.reshape(-1), xy.reshape(-1), result.reshape(-1)
    for i in range(len(flat)):
        # With λ = (trace ± gap)/2, λ₁ − |λ₂| is the smaller of the trace and the gap.
        gap = np.sqrt((a[i] - b[i]) * (a[i] - b[i]) + np.float32(4) * c[i] * c[i])
        flat[i] = np.float32(gain) * max(min(a[i] + b[i], gap), np.float32(0))
    return result
