import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pavesearch.errors import InputError
from pavesearch.search import Choice, Float, Int, Mask, Space

LINE = np.linspace(-1, 1, 601)[:, None]
CONDITIONAL = {
    "degree": Int(2, 4, when={"kernel": ["poly"]}),
    "kernel": Choice(["rbf", "poly"], when={"family": ["svm"]}),
    "family": Choice(["svm", "forest"]),
    "trees": Int(100, 200, step=100, when={"family": ["forest"]}),
}


@given(st.floats(1e-9, 1e6), st.floats(0, 1e6), st.booleans())
def test_floats_rise_from_low_to_high(low, length, log):
    values = Float(low, low + length, log).decode(LINE)
    assert values[0] == pytest.approx(low) and values[-1] == pytest.approx(low + length)
    assert all(type(value) is float and low <= value <= low + length for value in values)
    assert values == pytest.approx(sorted(values))


@given(st.integers(1, 50), st.integers(0, 20), st.integers(1, 5), st.booleans())
def test_every_integer_is_reached_and_survives_a_round_trip(low, length, step, log):
    domain, expected = Int(low, low + length, log, step), list(range(low, low + length + 1, step))
    assert sorted(set(domain.decode(LINE))) == expected == domain.levels(99)
    assert domain.decode(domain.encode(expected)) == expected and domain.count == len(expected)


@pytest.mark.parametrize("domain", [Int(-1, 1), Float(0.1, 0.3, step=0.1), Choice([None, True, 1])])
def test_the_ends_get_the_same_share_as_the_middle(domain):
    shares = Counter(map(repr, domain.decode(LINE)))
    assert len(shares) == 3 and max(shares.values()) - min(shares.values()) <= 2


def test_steps_give_round_numbers_and_the_origin_is_mid_range():
    assert Float(-0.3, 0.35, step=0.1).levels(99) == [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3]
    space = Space({"rate": Float(1e-4, 1, log=True), "depth": Int(1, 9)})
    assert space.decode(np.zeros((1, 2))) == [{"rate": 0.01, "depth": 5}]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40), st.integers(1, 50))
def test_a_mask_keeps_its_highest_coordinates_above_the_threshold(row, cap):
    mask = Mask(len(row), cap)
    (text,) = mask.decode(np.array([row]))
    kept = Mask.columns(text)
    assert len(kept) == min(max(sum(value > 0.5 for value in row), 1), cap)
    assert min(row[i] for i in kept) >= max(np.delete(row, kept), default=0) - 1e-15
    assert mask.decode(mask.encode([text])) == [text] == [mask.text(kept)]


@pytest.mark.parametrize(
    ("domains", "size"), [({}, 1), (CONDITIONAL, 6), ({"m": Mask(4)}, 15), ({"m": Mask(5, 2)}, 15)]
)
def test_size_counts_the_distinct_candidates(domains, size):
    space = Space(domains)
    positions = np.random.default_rng(0).uniform(space.lower, space.upper, (1000, len(space.lower)))
    assert space.size == size == len(set(map(repr, space.decode(positions))))


def test_a_continuum_has_no_size():
    assert Space({"x": Float(0, 1), "n": Int(0, 1)}).size is None


def test_descriptions_are_json():
    space = Space({"k": Choice(np.arange(2)), "n": Int(np.int64(1), 3, when={"k": (1,)}), "m": Mask(9, 2)})
    assert json.loads(json.dumps(space.describe())) == {
        "k": {"type": "choice", "values": [0, 1]},
        "n": {"type": "int", "low": 1, "high": 3, "log": False, "step": 1, "when": {"k": [1]}},
        "m": {"type": "mask", "size": 9, "cap": 2, "transfer": "threshold"},
    }


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Float(2, 1), "above high"),
        (lambda: Float(0, 1, log=True), "low > 0"),
        (lambda: Float(0, float("inf")), "finite"),
        (lambda: Float(0, 1, step=0), "step"),
        (lambda: Int(0.5, 3), "finite int"),
        (lambda: Choice([]), "at least one"),
        (lambda: Choice("abc"), "list"),
        (lambda: Choice([1, 1]), "twice"),
        (lambda: Mask(0), "size"),
        (lambda: Mask(5, cap=0), "cap"),
        (lambda: Mask(5, transfer="tanh"), "transfer"),
        (lambda: Int(0, 1, when={"k": "rbf"}), "must list"),
        (lambda: Space({"x": (0, 1)}), "expected Float"),
        (lambda: Space({"x": Int(0, 1, when={"k": [1]})}), "depends on 'k'"),
        (lambda: Space({"k": Choice([0]), "x": Int(0, 1, when={"k": [1]})}), "choose from"),
        (lambda: Space({"a": Choice([0], when={"b": [0]}), "b": Choice([0], when={"a": [0]})}), "circle"),
    ],
)
def test_bad_spaces_are_refused_with_the_cause(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
