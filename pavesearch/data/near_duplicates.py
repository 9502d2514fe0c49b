"""Finding pictures that were saved again, resized or slightly shifted, from their grey thumbnails.

Pavement patches all look alike at a distance, so an ordinary perceptual hash joins flat patches and patches
with the same joint or marking. What tells them apart is the grain, so that is compared, with the contrast
evened out so that no edge outweighs it. A coarse sketch of the grain proposes pairs; the whole grain decides.
"""

from collections.abc import Iterator

import cv2
import numpy as np

# The least correlation of sketches for a pair to be compared, and of grain for it to be one picture.
SKETCH_AGREEMENT = 0.5
GRAIN_AGREEMENT = 0.75
_MOST_SHIFT = 2  # thumbnail pixels
_FAINTEST_GRAIN = 0.1  # grey levels; fainter grain is rounding
_FREQUENCIES = range(2, 12)
_LEAF_ROWS = 512
_TREES = 12
_CHUNK_ROWS = 1024


def find_near_duplicates(thumbnails: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of rows that show one picture, enough to connect each set of copies. O(n log n)."""
    grains = np.empty(thumbnails.shape, dtype=np.int8)
    sketches = []
    for start in range(0, len(thumbnails), _CHUNK_ROWS):
        grain = _grain(thumbnails[start : start + _CHUNK_ROWS])
        grains[start : start + _CHUNK_ROWS] = grain * 127
        sketches.append(_sketch(grain))
    pairs = sorted(set(_candidates(np.concatenate(sketches))))
    return [(a, b) for a, b in pairs if agreement(grains[a], grains[b]) >= GRAIN_AGREEMENT]


def _blurred(images: np.ndarray, sigma: float) -> np.ndarray:
    blur = cv2.GaussianBlur(np.eye(images.shape[-1], dtype=np.float32), (0, 1), sigma)
    return blur.T @ images @ blur


def _grain(thumbnails: np.ndarray) -> np.ndarray:
    """Band-passed detail, divided by its local strength and squeezed between -1 and 1."""
    pixels = thumbnails.astype(np.float32)
    detail = _blurred(pixels, 0.8) - _blurred(pixels, 1.6)
    return np.tanh(detail / (_blurred(np.abs(detail), 1.5) + _FAINTEST_GRAIN))


def _sketch(grains: np.ndarray) -> np.ndarray:
    """Unit vectors of low cosine frequencies, which a small shift hardly changes."""
    side = grains.shape[-1]
    waves = np.arange(_FREQUENCIES.stop)
    cosines = np.cos(np.outer(waves, np.arange(side) + 0.5) * np.pi / side).astype(np.float32)
    radius = np.hypot(waves[:, None], waves)
    # Frequencies along an axis only are left out: every straight joint or marking has them.
    used = (np.outer(waves, waves) > 0) & (radius >= _FREQUENCIES.start) & (radius < _FREQUENCIES.stop)
    sketches = (cosines @ grains @ cosines.T)[:, used] / radius[used].astype(np.float32)
    return sketches / (np.linalg.norm(sketches, axis=1, keepdims=True) + 1e-3)


def _candidates(sketches: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each row with its most similar earlier row, in each leaf of a forest of random projection trees."""
    rng = np.random.default_rng(0)
    earlier = np.tri(_LEAF_ROWS, k=-1, dtype=np.float32)
    pending = [np.arange(len(sketches))] * (_TREES if len(sketches) > _LEAF_ROWS else 1)
    while pending:
        rows = pending.pop()
        members = sketches[rows]
        if len(rows) > _LEAF_ROWS:
            order = np.argsort(members @ rng.standard_normal(members.shape[1], dtype=np.float32))
            pending += [np.sort(half) for half in np.array_split(rows[order], 2)]
            continue
        similarity = members @ members.T.copy() * earlier[: len(rows), : len(rows)]
        nearest = similarity.argmax(axis=1)
        close = similarity[np.arange(len(rows)), nearest] >= SKETCH_AGREEMENT
        yield from zip(rows[nearest[close]].tolist(), rows[close].tolist(), strict=True)


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two grains at their best alignment, to half a pixel."""
    inner = second[_MOST_SHIFT:-_MOST_SHIFT, _MOST_SHIFT:-_MOST_SHIFT].astype(np.float32)
    whole = first.astype(np.float32)
    best = float(cv2.matchTemplate(whole, inner, cv2.TM_CCORR_NORMED).max())
    if best < GRAIN_AGREEMENT / 2:
        return best
    lower = whole[1:] + whole[:-1]
    halfway = (lower, whole[:, 1:] + whole[:, :-1], lower[:, 1:] + lower[:, :-1])
    return max(
        best, *(float(cv2.matchTemplate(grain, inner, cv2.TM_CCORR_NORMED).max()) for grain in halfway)
    )
