import pickle

import numpy as np
import pytest

from pavesearch.errors import InputError
from pavesearch.search.functions import SUITES, centre_bias, suite
from pavesearch.search.minimize import minimize

# f(0) by the organisers' C code, in 10 dimensions where there is a choice.
AT_ORIGIN = {
    "cec2019": "1 5 1.5e21 153.813311 227.982103 18.246775 3730.260049 6.332640 7.580031 22.210960",
    "cec2021": "2.997543223e10 5596.150779 939.7163347 2212550.665 33584262.7 7700.025716 2675464159 "
    "5302.498054 3392.208827 4820.812354",
}


def at_origin(function):
    return function(np.zeros((1, len(function.lower))))[0]


def errors(searcher, functions, seeds):
    runs = [
        [minimize(f, f.bounds, searcher, 5000, seed, True).fun for seed in range(seeds)] for f in functions
    ]
    return np.median(runs, axis=1) - [f.optimum for f in functions]


@pytest.mark.parametrize("name", AT_ORIGIN)
def test_values_match_the_organisers_code_in_any_order(name):
    functions, expected = suite(name), [float(text) for text in AT_ORIGIN[name].split()]
    assert [at_origin(f) for f in functions] == pytest.approx(expected, rel=1e-6)
    assert [at_origin(f) for f in functions[::-1]] == pytest.approx(expected[::-1], rel=1e-6)


@pytest.mark.parametrize(
    ("name", "dimensions"), [*((name, None) for name in SUITES), ("cec2021", 20), ("bbob", 3)]
)
def test_only_the_unshifted_form_has_its_optimum_at_the_centre(name, dimensions):
    for shifted, centred in zip(suite(name, dimensions), suite(name, dimensions, shifted=False), strict=True):
        if shifted.shiftable:
            assert at_origin(centred) == pytest.approx(centred.optimum, abs=1e-7)
            assert at_origin(shifted) > shifted.optimum + 0.01


@pytest.mark.parametrize("name", SUITES)
def test_a_batch_equals_its_rows_after_pickling(name):
    for f in suite(name):
        x, rebuilt = (
            np.random.default_rng(0).uniform(f.lower, f.upper, (3, len(f.lower))),
            pickle.loads(pickle.dumps(f)),
        )
        assert f(x).tolist() == pytest.approx([rebuilt(row[None])[0] for row in x], rel=1e-12)


def test_bad_requests_are_refused():
    for arguments in [("cec2020",), ("cec2019", 10), ("cec2021", 7), ("bbob", 1)]:
        with pytest.raises(InputError):
            suite(*arguments)
    with pytest.raises(InputError, match="shape"):
        suite("cec2019")[3](np.zeros((1, 2)))


def test_centre_bias_is_a_floored_geometric_mean():
    assert centre_bias([1.0, 4.0, 0.0], [0.0, 400.0, -1e-12]) == pytest.approx(100)


def test_the_invariant_variants_lose_the_centre_bias():
    def bias(searcher, seeds):
        return centre_bias(
            *(errors(searcher, suite("classic", shifted=each), seeds) for each in (True, False))
        )

    assert min(bias("woa", 1), bias("aheo", 1)) > 1000
    for name in ("ssa", "woa", "aheo"):
        assert bias(f"{name}-invariant", 5) < 2
