"""The fast descriptors against their plain oracles, and what their columns should mean."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from pavesearch.data.images import decode_image
from pavesearch.features import create_features
from pavesearch.features.kernels.cooccurrence import cooccurrence
from pavesearch.features.kernels.statistics import colour_moments, split_grey
from pavesearch.features.lbp import arcs_histogram
from pavesearch.features.sealed import isolate
from tests.features import oracles
from tests.features.samples import encode, road, row

# Rounding an edge map to 8 bits turns a float32 error into a whole level at a few pixels.
CASES = [
    ("patterns", oracles.patterns, {}, 2e-3),
    ("patterns", oracles.patterns, {"sigma": 1.5, "distance": 4}, 2e-3),
    ("sealed", oracles.sealed, {}, 1e-4),
    ("sealed", oracles.sealed, {"sigma": 2.5, "window": 5, "min_area": 400}, 1e-4),
    ("lbp", oracles.lbp, {}, 1e-7),
    ("dark-lines", oracles.dark_lines, {}, 1e-5),
    ("pooled-scattering", oracles.pooled_scattering, {"size": 80}, 1e-4),
    ("pooled-scattering", oracles.pooled_scattering, {"size": 48, "scales": 2, "angles": 3}, 1e-4),
]
shapes = array_shapes(min_dims=2, max_dims=2, min_side=3, max_side=12)
small_pictures = arrays(
    np.uint8, shapes, elements=st.sampled_from([0, 1, 2, 100, 254, 255]), fill=st.nothing()
)


@pytest.mark.parametrize(("name", "oracle", "settings", "tolerance"), CASES)
def test_values_match_the_oracle(name, oracle, settings, tolerance):
    images = [road(), road(45, 71, 1, "rising"), road(130, 97, 2, None)]
    rows = create_features(name).with_settings(**settings).extract([encode(image) for image in images])
    np.testing.assert_allclose(rows, [oracle(image, **settings) for image in images], tolerance, tolerance)


@pytest.mark.parametrize(("name", "oracle", "settings", "tolerance"), [case for case in CASES if not case[2]])
def test_values_match_the_oracle_on_real_images(real_data, name, oracle, settings, tolerance):
    folders = ("paveseg-sealed", "rdd-distress")
    files = [
        path.read_bytes() for folder in folders for path in sorted((real_data / folder).glob("*/*"))[::400]
    ]
    expected = [oracle(decode_image(file)) for file in files]
    np.testing.assert_allclose(create_features(name).extract(files), expected, tolerance, tolerance)


def test_grey_levels_round_exactly_for_every_weighted_sum():
    image = np.random.default_rng(0).integers(0, 256, (1000, 1000, 3), np.uint8)
    np.testing.assert_array_equal(split_grey(image)[1], (image @ [299, 587, 114] + 500) // 1000)


@given(small_pictures)
def test_ties_in_binary_patterns_match_the_oracle(levels):
    np.testing.assert_allclose(arcs_histogram(levels, {}), oracles.arcs_histogram(levels), atol=1e-7)


@given(small_pictures)
def test_cooccurrence_matches_scikit_image_at_extreme_levels(levels):
    np.testing.assert_allclose(cooccurrence(levels, 1), oracles.cooccurrence(levels), atol=1e-9)


@given(small_pictures, st.integers(1, 15))
def test_the_median_of_any_window_matches_scipy(levels, window):
    stages = {}
    isolate(levels, window, 0, stages)
    expected = ndimage.median_filter(np.pad(levels, 8, "symmetric"), window)[8:-8, 8:-8]
    np.testing.assert_array_equal(stages["Median filtered"], expected)


def test_colour_moments_keep_their_digits_on_a_large_nearly_flat_image():
    image = np.full((600, 700, 3), 255, np.uint8)
    image[0, 0] = 254, 0, 255
    np.testing.assert_allclose(
        colour_moments(image), [oracles.moments(image[..., c]) for c in range(3)], 1e-8
    )


@pytest.mark.parametrize(
    ("spec", "statistic", "lines"),
    [
        ("patterns", "{}_std", ["vpi", "hpi", "dpi2", "dpi1"]),
        ("sealed", "{}_max", ["vpi", "hpi", "dpi1", "dpi2"]),
        ("dark-lines", "medium_{}_peak", ["vpi", "hpi", "dpi1", "dpi2"]),
    ],
)
def test_each_projection_peaks_on_cracks_of_its_direction(spec, statistic, lines):
    rows = [
        row(create_features(spec), road(crack=crack))
        for crack in ("vertical", "horizontal", "rising", "falling")
    ]
    assert [np.argmax([each[statistic.format(line)] for each in rows]) for line in lines] == [0, 1, 2, 3]


@pytest.mark.parametrize("spec", ["patterns", "sealed"])
def test_projections_keep_their_scale_on_a_larger_patch(spec):
    image = road()
    small, tall = (row(create_features(spec), each) for each in (image, np.vstack([image, image[::-1]])))
    assert tall["vpi_max"] == pytest.approx(small["vpi_max"], rel=1e-4)


def test_colour_columns_are_in_the_order_of_the_published_table():
    values = create_features("patterns").extract([encode(np.full((8, 8, 3), (10, 20, 30), np.uint8))])[0]
    assert values.tolist() == [0] * 18 + [30, 0, 20, 0, 10, 0] + [0, 1, 1, 1]


def test_the_grey_columns_are_the_published_ones_without_colour():
    full, grey = (
        row(create_features("patterns"), road()),
        row(create_features("patterns:colour=false"), road()),
    )
    assert len(full) == 28 and len(grey) == 22 and grey.items() <= full.items()


def test_the_object_is_the_largest_dark_region_or_else_the_whole_patch():
    levels = np.full((64, 64), 200, np.uint8)
    levels[10:30, 20:50] = levels[50:60, 5:15] = 40
    assert isolate(levels, 1, 20, {}) == np.s_[10:30, 20:50]
    assert isolate(levels, 1, 601, {}) == np.s_[:, :]


def test_pixels_are_area_means():
    image = road(64, 96)
    rows = create_features("pixels:size=32").extract([encode(image)])
    assert rows.dtype == np.uint8
    np.testing.assert_allclose(rows[0], image.reshape(32, 2, 32, 3, 3).mean(axis=(1, 3)), atol=0.51)
