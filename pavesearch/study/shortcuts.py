"""Keeping the images' sizes and mean colours, from which a report tells whether they give the class away."""

from contextlib import suppress

import numpy as np

from pavesearch.data.dataset import Dataset
from pavesearch.data.images import decode_image
from pavesearch.errors import InputError
from pavesearch.records import exhibits
from pavesearch.records.folder import StudyFolder

# Larger images get a smaller sample, so that it takes about as long.
MOST_ROWS, FEWEST_ROWS, MOST_PIXELS = 1000, 200, 64_000_000


def store_traits(folder: StudyFolder, dataset: Dataset) -> None:
    import cv2

    if dataset.kind != "images" or exhibits.traits_path(folder).exists():
        return
    count = int(np.clip(MOST_PIXELS / dataset.sizes.prod(axis=1).mean(), FEWEST_ROWS, MOST_ROWS))
    colours = {}
    for row in sorted(np.random.default_rng(0).permutation(len(dataset))[:count].tolist()):
        with suppress(OSError, InputError):  # whatever needs the file for a result will say that it has gone
            colours[row] = cv2.mean(decode_image(dataset.paths[row].read_bytes(), longest_side=1))[:3]
    if rows := list(colours):
        traits = exhibits.Traits(np.array(rows), dataset.sizes[rows], np.array([*colours.values()], "f4"))
        exhibits.write_traits(folder, traits)
