"""What every registered feature set must do."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from pavesearch.errors import InputError
from pavesearch.features import FEATURES, create_features
from tests.features.samples import encode, road

SPECS = [*FEATURES, "sealed+dark-lines"]
ALL_FILTERS = {"augment": 1, "median": 3, "clahe": 2, "sharpen": True}
AWKWARD = [
    *(np.full((32, 32, 3), level, np.uint8) for level in (0, 77, 255)),
    *(road(*shape) for shape in [(1, 1), (2, 2), (3, 3), (37, 53), (1, 90), (90, 1), (4, 2000)]),
    road()[..., 0],
    (np.indices((16, 16)).sum(axis=0) % 2 * 255).astype(np.uint8),
]


@pytest.fixture(params=SPECS)
def spec(request):
    if create_features(request.param).pretrained:
        pytest.skip("pretrained sets are extracted in their own tests")
    return request.param


@pytest.mark.parametrize("settings", [{}, ALL_FILTERS], ids=["plain", "filtered"])
def test_awkward_images_give_finite_rows_of_one_width(spec, settings):
    features = create_features(spec).with_settings(**settings)
    rows = features.extract([encode(image) for image in AWKWARD])
    assert len(rows) == len(AWKWARD) and np.isfinite(rows).all()
    if features.tabular:
        assert rows.dtype == np.float32 and rows.shape[1] == len(set(features.columns()))
        assert features.column_names(rows.shape[1]) == features.columns()


def test_a_row_depends_on_its_image_alone(spec):
    features = create_features(spec).with_settings(augment=1)
    files = [encode(road(40 + 9 * seed, 64, seed)) for seed in range(3)]
    rows = features.extract(files)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(features)).extract(files[::-1])[::-1], rows)
    np.testing.assert_array_equal(features.extract(files[1:2]), rows[1:2])


def test_each_searched_setting_changes_the_rows_but_not_the_width(spec):
    features, files = create_features(spec), [encode(road(96, 96, seed)) for seed in range(2)]
    for name, domain in features.space().items():
        first, last = (features.with_settings(**{name: domain.values[end]}) for end in (0, -1))
        assert first.key != last.key
        assert first.columns() == last.columns()
        assert not np.array_equal(first.extract(files), last.extract(files)), name


def test_pictures_start_with_the_image_and_its_filters(spec):
    image = road(48, 64)
    pictures = create_features(spec).with_settings(**ALL_FILTERS).pictures(image)
    captions = [caption.rpartition(": ")[2] for caption in pictures]
    assert captions[:5] == ["Image", "Augmented", "Median filter", "CLAHE", "Sharpened"] and captions[5:]
    np.testing.assert_array_equal(pictures["Image"], road(48, 64))
    for picture in pictures.values():
        assert picture.shape[2:] in ((), (3,)) and picture.size and np.isfinite(picture).all()


@pytest.mark.parametrize("spec", SPECS)
def test_the_spec_recreates_the_set(spec):
    features = create_features(spec)
    changed = features.with_settings(**ALL_FILTERS)
    assert features.spec == spec
    assert create_features(changed.spec).key == changed.key != features.key
    assert pickle.loads(pickle.dumps(changed)).spec == changed.spec
    with pytest.raises(InputError, match="Did you mean"):
        features.with_settings(augmentt=1)


def test_creating_sets_imports_nothing_heavy_and_keys_agree_between_processes():
    script = (
        "import sys; from pavesearch.features import create_features, cache, relieff\n"
        f"print(*(create_features(spec).key for spec in {SPECS}))\n"
        "print(sorted({'numba', 'torch', 'scipy', 'skimage', 'pandas'} & set(sys.modules)))"
    )
    keys, heavy = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert keys.split() == [create_features(spec).key for spec in SPECS]
    assert heavy == "[]"
