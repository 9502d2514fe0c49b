"""The scattering transform and the masks that are traced on it."""

import numpy as np
import pytest

from pavesearch.features import create_features
from pavesearch.features.scattering import BRANCHES
from pavesearch.features.wavelets import scatter
from tests.features import oracles
from tests.features.samples import encode, road


@pytest.mark.parametrize("scales", [1, 3])
def test_the_transform_matches_kymatio_away_from_the_borders(scales):
    grey = oracles.grey(road(64, 72, crack="rising"))
    inside = np.s_[..., 3:-3, 3:-3]  # Kymatio's borders wrap around; ours are reflected
    expected = oracles.kymatio_scatter(grey.shape, scales, 8)(grey)[inside]
    np.testing.assert_allclose(scatter(grey, scales, 8)[inside], expected, rtol=0.005)


@pytest.mark.parametrize("shape", [(37, 50), (3, 70), (1, 1)])
def test_the_transform_matches_the_oracle_up_to_the_borders(shape):
    grey = oracles.grey(road(*shape))
    np.testing.assert_allclose(scatter(grey, 3, 6), oracles.scatter(grey, 3, 6), atol=1e-4)


@pytest.mark.parametrize("spec", ["scattering", "scattering:size=300,scales=2,gamma=2,window=50,radius=2"])
def test_every_stage_matches_the_oracle(spec):
    features, image = create_features(spec), road(200, 256, crack="falling")
    settings, stages = features.settings, features.pictures(image)
    first = {name: settings[name] for name in ("size", "window", "white", "gamma", "scales", "angles")}
    picture = oracles.scattering_picture(image, **first)
    np.testing.assert_allclose(stages["Scattering"], picture, atol=1e-3)

    # A pixel that lies on a threshold may fall either way, so the later stages start from our edges.
    prewitt, canny = stages["Prewitt edges"] > 0, stages["Canny edges"] > 0
    assert (prewitt != oracles.prewitt_edges(picture, settings["prewitt"])).sum() < 0.01 * prewitt.sum()
    assert (canny != oracles.canny_edges(picture, settings["canny"])).sum() < 0.01 * canny.sum()
    expected = []
    for branch, edges in zip(BRANCHES, (canny, prewitt, prewitt), strict=True):
        mask = oracles.distress_mask(
            edges,
            settings["radius"],
            branch != "alligator",
            settings[f"{branch}_area"] / 4 ** settings["scales"],
        )
        np.testing.assert_array_equal(stages[f"{branch.capitalize()} mask"] > 0, mask)
        expected += list(oracles.log_hu(mask))
    assert max(expected) > -12
    np.testing.assert_allclose(features.extract([encode(image)])[0], expected, atol=1e-5)


def test_the_masks_follow_a_clear_crack():
    stages = create_features("scattering").pictures(road(256, 256))
    mask = stages["Alligator mask"] > 0
    crack = stages["Grey"].mean(axis=0).argmin() / stages["Grey"].shape[1]
    assert mask.any(axis=1).mean() > 0.9
    assert np.abs(np.nonzero(mask)[1] / mask.shape[1] - crack).mean() < 0.1


def test_a_flat_image_has_empty_masks():
    assert (create_features("scattering").extract([encode(np.full((50, 70, 3), 93, np.uint8))]) == -12).all()
