import cv2
import numpy as np
import pytest
from PIL import Image

from pavesearch.data import load_dataset
from pavesearch.data.near_duplicates import find_near_duplicates
from pavesearch.data.sample import write_sample

CHANGES = {
    "saved again": lambda image: image,
    "halved": lambda image: image.resize((32, 32)),
    "enlarged": lambda image: image.resize((150, 150)),
    "cropped": lambda image: image.crop((1, 1, 64, 64)),
    "shifted": lambda image: Image.fromarray(np.roll(image, 2, axis=1)),
    "brighter": lambda image: image.point(lambda level: level * 1.1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_joins_its_original(tmp_path, change):
    write_sample(tmp_path, photos=3)
    originals = [min(folder.glob("*.jpg")) for folder in tmp_path.iterdir() if folder.is_dir()]
    for path in originals:
        CHANGES[change](Image.open(path)).save(path.with_name("other.jpg"), quality=70)
    dataset = load_dataset(tmp_path)
    found = {frozenset(dataset.paths[row] for row in rows) for rows in dataset.copies}
    assert found == {frozenset([path, path.with_name("other.jpg")]) for path in originals}
    assert dataset.groups.max() + 1 == 3


def test_copies_are_found_among_thousands_and_nothing_else():
    rng = np.random.default_rng(0)
    originals = rng.normal(128, 10, (3000, 32, 32))
    copies = originals[:100] + rng.normal(0, 2, (100, 32, 32))
    pairs = find_near_duplicates(np.concatenate([originals, copies]).astype(np.uint8))
    assert pairs == [(row, 3000 + row) for row in range(100)]


def test_blank_patches_and_a_shared_marking_are_not_copies():
    rng = np.random.default_rng(0)
    patches = rng.normal(100, 3, (60, 32, 32)).astype(np.uint8)
    patches[:10] = np.arange(10)[:, None, None] * 25
    for patch in patches[10:]:
        cv2.line(patch, (0, 0), (31, 31), 240, 2)
    assert find_near_duplicates(patches) == []
