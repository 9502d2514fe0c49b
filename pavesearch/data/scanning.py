"""Reading every image once, before any work starts: its digest, its size, and whether it is whole."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pavesearch.data.images import content_digest, decode_with_size, read_image_file
from pavesearch.data.text import counted, listed
from pavesearch.errors import InputError

THUMBNAIL_SIDE = 32
_MOST_THREADS = 8


@dataclass(frozen=True)
class Scan:
    """An entry per file. Those of the rows in `faults` mean nothing."""

    digests: list[str]
    sizes: np.ndarray
    thumbnails: np.ndarray
    faults: dict[int, str]


def scan_images(paths: Sequence[Path]) -> Scan:
    """JPEGs are decoded at down to 1/8 scale, which still passes over all of their data."""
    scan = Scan(
        digests=[""] * len(paths),
        sizes=np.zeros((len(paths), 2), dtype=np.int64),
        thumbnails=np.zeros((len(paths), THUMBNAIL_SIDE, THUMBNAIL_SIDE), dtype=np.uint8),
        faults={},
    )

    def read(rows: range) -> None:
        for row in rows:
            try:
                encoded = read_image_file(paths[row])
                pixels, scan.sizes[row] = decode_with_size(encoded, longest_side=THUMBNAIL_SIDE, grey=True)
            except InputError as error:
                scan.faults[row] = str(error)
            else:
                scan.digests[row] = content_digest(encoded)
                scan.thumbnails[row] = cv2.resize(pixels, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)

    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    step = min(64, len(paths) // (4 * threads) + 1)
    with ThreadPoolExecutor(threads) as pool:
        list(
            pool.map(read, (range(len(paths))[start : start + step] for start in range(0, len(paths), step)))
        )
    return scan


def refuse_unreadable(source: str, faults: dict[str, str]) -> None:
    if faults:
        first, *others = faults
        also = f" {counted(len(others), 'other')} cannot be read either: {listed(others)}." if others else ""
        raise InputError(
            f"Cannot read {first} in {source}. {faults[first]}{also} "
            "Replace or remove such files; `pavesearch inspect` lists them all."
        )
