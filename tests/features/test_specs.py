"""Specs, joins and users' own features."""

import functools
import os
import subprocess
import sys

import numpy as np
import pytest

from pavesearch.errors import InputError
from pavesearch.features import FeatureSet, create_features
from tests.features.samples import encode, road

FILES = [encode(road(seed=seed)) for seed in range(2)]
PLUGIN = """
import numpy as np
from pavesearch.features import FeatureSet, Setting

GAIN = {gain}
NAMES = {{"a", "b", "c"}}

def shades(image, bins=4):
    return GAIN * np.histogram(image, bins, (0, 256))[0][: len(NAMES) * bins]

class Darkness(FeatureSet):
    options = {{"level": Setting(100, 0, 255, search=(60, 100))}}

    def describe(self, image, stages):
        stages["Dark"] = image[..., 1] < self.settings["level"]
        return np.array([GAIN * stages["Dark"].mean()])
"""


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("patterns:sigma=2,augment=0", "patterns"),
        ("patterns:sigma=1,colour=false", "patterns:colour=false,sigma=1.0"),
        ("sealed:min_area=1e+2 + lbp:sharpen=1", "sealed:min_area=100+lbp:sharpen=true"),
        ("texture:clahe=2,patterns.sigma=3", "texture:clahe=2.0,patterns.sigma=3.0"),
        ("lbp+lbp", "lbp"),
    ],
)
def test_specs_are_canonical(written, canonical):
    assert create_features(written).spec == canonical
    assert create_features(written).parts == create_features(canonical).parts


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("pattern", "Did you mean 'patterns'"),
        ("patterns:sigma=0", "from 0.5 to 16"),
        ("patterns:sigma=nan", "sigma"),
        ("patterns:sigma=wide", "a number"),
        ("patterns:colour=maybe", "true or false"),
        ("patterns:median=4", "one of 0, 3, 5"),
        ("pixels:size=6.5", "whole number"),
        ("patterns+", "both sides"),
        ("patterns+pixels", "cannot be joined"),
        (3, "not int"),
    ],
)
def test_bad_specs_name_the_cause(spec, message):
    with pytest.raises(InputError, match=message):
        create_features(spec)


def test_a_join_is_its_parts_side_by_side():
    join, parts = create_features("sealed+patterns"), [create_features("sealed"), create_features("patterns")]
    assert [part.key for part in join.parts] == [part.key for part in parts]
    np.testing.assert_array_equal(join.extract(FILES), np.hstack([part.extract(FILES) for part in parts]))
    assert join.column_names(56)[27:29] == ["sealed.lbp_skew", "patterns.vpi_min"]


def test_a_joins_setting_changes_only_the_part_it_names():
    join = create_features("patterns+patterns:sigma=1+sealed")
    assert {"patterns.sigma", "patterns_2.distance", "sealed.sigma"} <= join.space().keys()
    assert "patterns_2.sigma" not in join.space()
    changed = join.with_settings(**{"sealed.sigma": np.float64(3)})
    assert changed.spec == "patterns+patterns:sigma=1.0+sealed:sigma=3.0"
    assert changed.parts[:2] == join.parts[:2] and join.parts[2].spec == "sealed"


def test_a_function_in_a_file_takes_settings_and_joins(tmp_path):
    (tmp_path / "own.py").write_text(PLUGIN.format(gain=1))
    features = create_features(f"dark-lines+{tmp_path}/own.py:shades:bins=2")
    assert features.spec == f"dark-lines+{tmp_path}/own.py:shades:bins=2"
    assert features.extract(FILES)[:, 33:].sum(axis=1).tolist() == [64 * 64 * 3] * 2
    assert features.column_names(35)[32:] == [
        "dark-lines.coarse_dpi2_std",
        "shades.shades_0",
        "shades.shades_1",
    ]


@pytest.mark.parametrize("name", ["shades", "Darkness"])
def test_a_plugins_key_follows_its_source_and_nothing_else(tmp_path, name):
    def features(file, gain):
        (tmp_path / file).write_text(PLUGIN.format(gain=gain))
        return create_features(f"{tmp_path / file}:{name}")

    first, moved, edited = features("a.py", 1), features("b.py", 1), features("a.py", 2)
    assert first.key == moved.key != edited.key
    np.testing.assert_array_equal(edited.extract(FILES), 2 * first.extract(FILES))
    script = f"from pavesearch.features import *; print(create_features({moved.spec!r}).key)"
    elsewhere = subprocess.check_output(
        [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": "7"}
    )
    assert elsewhere.decode().strip() == first.key


def closure(value):
    return lambda image: image.mean() * np.asarray(value)


def typed_at_a_prompt(value):
    scope = {"GAIN": value}
    exec("def gain(): return GAIN\ndef scaled(image): return [gain() for _ in image.shape]", scope)
    return scope["scaled"]


class Scaled:
    def __init__(self, value):
        self.value = value

    def __call__(self, image):
        return image.mean() * self.value


class ScaledSet(FeatureSet):
    def __init__(self, value):
        super().__init__()
        self.value = value

    def describe(self, image, stages):
        return image.mean(axis=(0, 1)) * self.value


@pytest.mark.parametrize(
    "make",
    [
        closure,
        lambda value: closure(np.r_[np.zeros(2000), value, np.zeros(2000)]),
        lambda value: functools.partial(np.percentile, q=value),
        lambda value: Scaled(value).__call__,
        Scaled,
        ScaledSet,
        typed_at_a_prompt,
    ],
)
def test_a_functions_key_follows_what_it_captured(make):
    assert create_features(make(1)).key == create_features(make(1)).key != create_features(make(2)).key
    assert len(create_features(make(1)).extract(FILES)) == 2


def test_a_function_cannot_pass_for_a_built_in_set():
    def patterns(image):
        return image.mean()

    assert create_features(patterns).spec == "own-patterns"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda image: [1, np.nan], "NaN or infinity in column lambda_1"),
        (lambda image: [1e300], "NaN or infinity"),
        (lambda image: np.zeros(image.sum() % 1000 + 1), "every image needs the same"),
        (lambda image: None, "vector of numbers"),
        (lambda image: [], "vector of numbers"),
        (lambda image: [1, [2, 3]], "vector of numbers"),
        (lambda image: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_function_is_bad_input(function, message):
    with pytest.raises(InputError, match=message):
        create_features(function).extract(FILES)
