import cv2
import numpy as np
import pytest
from scipy import ndimage

from pavesearch.errors import InputError
from pavesearch.features import create_features
from tests.features.samples import encode, road, row


def seen(settings, image):
    """What a feature set is given to describe."""
    return create_features(f"pixels:size={len(image)},{settings}").extract([encode(image)])[0]


def test_median_matches_scipy():
    np.testing.assert_array_equal(seen("median=3", road()), ndimage.median_filter(road(), (3, 3, 1)))


def test_sharpen_adds_the_detail_once_more():
    image = road().astype(float)
    expected = (2 * image - ndimage.gaussian_filter(image, (1, 1, 0))).clip(0, 255)
    np.testing.assert_allclose(seen("sharpen=true", road()), expected, atol=0.501)


def test_clahe_follows_the_median_and_works_on_grey():
    grey = road()[..., 0].copy()
    expected = cv2.createCLAHE(2, (8, 8)).apply(cv2.medianBlur(grey, 3))
    np.testing.assert_array_equal(seen("clahe=2,median=3", grey), np.dstack([expected] * 3))


def test_copies_differ_from_each_other_and_are_the_ones_pictured():
    copies = [seen(f"augment={copy}", road()) for copy in range(4)]
    np.testing.assert_array_equal(copies[0], road())
    assert len({copy.tobytes() for copy in copies}) == 4
    np.testing.assert_array_equal(create_features("lbp:augment=2").pictures(road())["Augmented"], copies[2])


def test_only_upright_copies_keep_a_cracks_direction():
    def still_vertical(upright):
        features = create_features(f"sealed:upright={upright}")
        rows = [row(features.with_settings(augment=copy), road()) for copy in range(1, 21)]
        return np.mean(
            [each["vpi_max"] > max(each["hpi_max"], each["dpi1_max"], each["dpi2_max"]) for each in rows]
        )

    assert still_vertical(True) == 1
    assert still_vertical(False) < 0.6


def test_pictures_take_grey_arrays_and_refuse_floats():
    assert create_features("lbp").pictures(road()[..., 0])["Image"].shape == (64, 64, 3)
    with pytest.raises(InputError, match="uint8"):
        create_features("lbp").pictures(road() / 255)
