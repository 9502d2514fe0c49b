"""First-order wavelet scattering (Bruna and Mallat 2013), with Kymatio's filter constants.

The filters are small, so they are applied in space: that is quicker than FFTs, and one bank fits every shape.
"""

import functools
import math

import cv2
import numpy as np

from pavesearch.features.steerable import gaussian

WIDTH = 0.8  # of the finest wavelet, in pixels
FREQUENCY = 3 * math.pi / 4
REACH = 4.25  # in widths; the envelope is below 0.0002 of its peak beyond


def scatter(grey: np.ndarray, scales: int, angles: int) -> np.ndarray:
    """S₁(j, θ) = |grey ∗ ψ(j, θ)| ∗ φ at every 2^scales-th pixel, shaped (scales, angles, rows, columns).

    θ = kπ/angles is the direction of the wave, from the x axis towards y: k = 0 responds to vertical lines.
    """
    from pavesearch.features.kernels.convolution import smooth_rows, wavelet_modulus

    # The wavelets ignore the mean; without it, float32 sums are exact on a flat image.
    grey = np.subtract(grey, cv2.mean(grey)[0], dtype=np.float32)
    channels = []
    for scale in range(scales):
        step, rest = 2**scale, 2 ** (scales - scale)
        height, width = (-(-side // step) for side in grey.shape)
        phases = _phases(grey, step, _margin(scale, angles))
        lowpass = _lowpass(scales, scale)
        modulus = np.empty((height, phases.shape[3]), np.float32)
        modulus[-1, width:] = 0  # columns past `width` hold nothing of use, and are cut off below
        used = modulus.reshape(-1)[: (height - 1) * phases.shape[3] + width]
        smoothed = []
        for ahead, behind, even, odd in _taps(scale, angles, phases.shape):
            wavelet_modulus(phases.reshape(-1), ahead, behind, even, odd, used)
            smoothed.append(smooth_rows(modulus, lowpass, rest))
        columns = smooth_rows(cv2.transpose(np.concatenate(smoothed))[:width], lowpass, rest)
        channels.append(cv2.transpose(columns).reshape(angles, -1, len(columns)))
    return np.stack(channels)


def resized_grey(image: np.ndarray, longer_side: int) -> np.ndarray:
    """Grey levels as float32, with the proportions kept."""
    from pavesearch.features.kernels.statistics import split_grey

    grey = split_grey(image)[0]
    zoom = longer_side / max(grey.shape)
    height, width = (max(1, round(side * zoom)) for side in grey.shape)
    return cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)


def _margin(scale: int, angles: int) -> int:
    """How far the wavelets reach, in steps of 2^scale pixels."""
    return math.ceil(REACH * WIDTH * max(1, angles / 4))


def _phases(grey: np.ndarray, step: int, margin: int) -> np.ndarray:
    """The padded image as step × step interleaved images, so that every `step`-th pixel is contiguous."""
    pad = margin * step
    below, right = (pad + -side % step for side in grey.shape)
    padded = cv2.copyMakeBorder(grey, pad, below, pad, right, cv2.BORDER_REFLECT)
    return np.ascontiguousarray(padded.reshape(len(padded) // step, step, -1, step).transpose(1, 3, 0, 2))


@functools.lru_cache(256)
def _taps(scale: int, angles: int, shape: tuple[int, ...]) -> list[tuple[np.ndarray, ...]]:
    """Per angle, the arguments of `wavelet_modulus` for phases of this shape."""
    step, pad = 2**scale, _margin(scale, angles) * 2**scale

    def place(y: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.ravel_multi_index((y % step, x % step, y // step, x // step), shape)

    return [
        (place(pad + y, pad + x), place(pad - y, pad - x), even, odd)
        for y, x, even, odd in (_morlet(scale, k * math.pi / angles, 4 / angles) for k in range(angles))
    ]


@functools.cache
def _morlet(scale: int, theta: float, slant: float) -> tuple[np.ndarray, ...]:
    """Half of a Morlet wavelet, the other being its conjugate: offsets y and x, real and imaginary parts."""
    from pavesearch.features.kernels.convolution import TAPS_AT_ONCE

    sigma = WIDTH * 2**scale
    radius = int(REACH * sigma * max(1, 1 / slant))
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    along, across = x * math.cos(theta) + y * math.sin(theta), y * math.cos(theta) - x * math.sin(theta)
    distance = np.hypot(along, slant * across) / sigma
    envelope = np.exp(-(distance**2) / 2) * (distance <= REACH) * slant / (2 * math.pi * sigma**2)
    wave = np.exp(1j * FREQUENCY / 2**scale * along)
    psi = envelope * (wave - envelope @ wave / envelope.sum())
    centre = len(psi) // 2
    psi[centre] /= 2  # it is its own pair
    half = centre + np.flatnonzero(envelope[centre:])
    parts = y[half], x[half], psi.real[half].astype(np.float32), psi.imag[half].astype(np.float32)
    return tuple(np.pad(part, (0, -len(half) % TAPS_AT_ONCE)) for part in parts)


@functools.cache
def _lowpass(scales: int, scale: int) -> np.ndarray:
    """φ for a signal that holds every 2^scale-th pixel: the Gaussian, cut to that grid's frequencies."""
    bell = gaussian(WIDTH * 2 ** (scales - 1), REACH)[0]
    radius, step = len(bell) // 2, 2**scale
    reach = radius // step + (4 if scale else 0)
    offsets = np.arange(-reach, reach + 1)[:, None] - np.arange(-radius, radius + 1) / step
    return (np.sinc(offsets) @ bell).astype(np.float32)
