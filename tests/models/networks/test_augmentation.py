import numpy as np
import pytest
import torch

from pavesearch.models.networks.augment import AUGMENTATIONS, Augmentation
from pavesearch.models.networks.cnn import Cnn
from pavesearch.models.networks.distort import DRAWS, distort
from pavesearch.models.networks.pretrained import ResNet18

SIDE = 20
LINES = {
    "vertical": (np.s_[:], 6),
    "horizontal": (6, np.s_[:]),
    "falling": (np.arange(SIDE), np.arange(SIDE)),
    "rising": (np.arange(SIDE), np.arange(SIDE)[::-1]),
}


def distorted(picture, kind, count=64):
    draws = np.random.default_rng(0).random((count, DRAWS), np.float32)
    return distort(torch.tensor(picture).expand(count, -1, -1, -1), kind, torch.tensor(draws)).numpy()


def line(name):
    picture = np.full((SIDE, SIDE, 3), 150, np.uint8)
    picture[LINES[name]] = 0
    return picture


def directions(name, augmentation):
    found = set()
    for picture in distorted(line(name), AUGMENTATIONS[augmentation]):
        down, across = np.nonzero(picture[..., 0] < 70)
        if np.ptp(down) and np.ptp(across):
            found.add("falling" if np.corrcoef(down, across)[0, 1] > 0 else "rising")
        else:
            found.add("vertical" if np.ptp(down) else "horizontal")
    return found


@pytest.mark.parametrize("model", [Cnn, ResNet18])
@pytest.mark.parametrize("name", LINES)
def test_the_default_keeps_every_direction(model, name):
    assert directions(name, model.defaults["augmentation"]) == {name}


def test_flips_swap_only_the_diagonals_and_quarter_turns_swap_the_rest():
    assert directions("vertical", "flips") == {"vertical"}
    assert directions("rising", "flips") == {"rising", "falling"}
    assert directions("vertical", "deep-features") == {"vertical", "horizontal"}


@pytest.mark.parametrize(
    "change",
    [
        {"half_turns": True},
        {"any_angle": True},
        {"zoom": 0.2},
        {"stretch": 0.1},
        {"light": 0.2},
        {"tint": 0.2},
        {"focus": 1},
        {"erase": (0.02, 0.1)},
    ],
)
def test_each_change_varies_by_picture_and_stays_in_range(change):
    picture = np.random.default_rng(0).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)
    pictures = distorted(picture, Augmentation(**change))
    assert pictures.std(axis=0).mean() > 1
    assert 0 <= pictures.min() <= pictures.max() <= 255
    assert pictures.mean() == pytest.approx(picture.mean(), rel=0.05)


def test_borders_are_reflected_and_erasure_is_mild():
    flat = np.full((SIDE, SIDE, 3), 150, np.uint8)
    np.testing.assert_allclose(distorted(flat, Augmentation(any_angle=True, stretch=0.1)), 150, atol=1e-3)
    erased = (distorted(line("rising"), Augmentation(erase=(0.02, 0.1))) != line("rising")).mean(
        axis=(1, 2, 3)
    )
    assert 0.3 < np.mean(erased > 0) < 0.7
    assert 0.07 < erased.max() < 0.13
