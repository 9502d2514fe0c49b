"""What every registered searcher must do. Optima are shifted: a centred one flatters several of them."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest

from pavesearch.errors import StudyError
from pavesearch.search import SEARCHERS, Choice, Float, Int, Mask, Search
from pavesearch.search.minimize import minimize

ALL = [name for name in SEARCHERS if name != "none"]
BUDGETED = [name for name in ALL if name != "grid"]
MIXED = {
    "kernel": Choice(["linear", "rbf", "poly"]),
    "gamma": Float(1e-4, 10, log=True, when={"kernel": ["rbf", "poly"]}),
    "degree": Int(2, 5, when={"kernel": ["poly"]}),
    "dropout": Float(0, 0.5, step=0.1),
    "fixed": Float(3, 3),
}
BOUNDS = [(-10, 10), (0, 20), (-30, -10)]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def score(params):
    return -abs(math.log10(params.get("gamma", 1e3)) + 1) - params["dropout"]


def shifted_sphere(x):
    return ((x - [6, 3.5, -24]) ** 2).sum(axis=-1)


def generations(search, score):
    asked = []
    while candidates := search.ask():
        asked.append(candidates)
        search.tell([score(params) for params in candidates])
    return asked


def history(name, space=MIXED, score=score, budget=23, seed=0):
    return [p for batch in generations(Search(name, space, budget=budget, seed=seed), score) for p in batch]


@pytest.mark.parametrize("name", BUDGETED)
@pytest.mark.parametrize("budget", [1, 7, 25])
def test_the_budget_is_exact(name, budget):
    assert len(history(f"{name}:population=10", budget=budget)) == budget


@pytest.mark.parametrize("name", BUDGETED)
def test_a_small_budget_still_gives_several_generations(name):
    search = Search(name, {"x": Float(0, 1), "y": Float(0, 1)}, budget=20, seed=0)
    assert len(generations(search, lambda params: params["x"])) >= 4
    assert search.planned == 20 and search.ask() == []


@pytest.mark.parametrize("name", ALL)
def test_values_are_typed_in_range_and_present_only_when_active(name):
    for params in history(name):
        assert ("gamma" in params) == (params["kernel"] != "linear")
        assert ("degree" in params) == (params["kernel"] == "poly")
        assert type(params.get("gamma", 1.0)) is float and 1e-4 <= params.get("gamma", 1) <= 10
        assert type(params.get("degree", 2)) is int and 2 <= params.get("degree", 2) <= 5
        assert params["dropout"] in (0, 0.1, 0.2, 0.3, 0.4, 0.5) and params["fixed"] == 3


@pytest.mark.parametrize("name", BUDGETED)
def test_another_seed_gives_another_search(name):
    assert history(name, budget=8) != history(name, budget=8, seed=1)


def test_a_seed_gives_the_same_search_in_a_new_process():
    code = (
        f"import json; from tests.search.test_conformance import *; print(json.dumps([*map(history, {ALL})]))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "random", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, check=True)
    assert json.loads(done.stdout) == [history(name) for name in ALL]
    assert done.stderr == b""


@pytest.mark.parametrize("name", ALL)
def test_it_recovers_when_everything_fails_at_first_and_some_later(name):
    values = []

    def flaky(x):
        values.append(math.nan if len(values) < 14 or len(values) % 3 == 0 else shifted_sphere(x))
        return values[-1]

    found = minimize(flaky, BOUNDS, name, budget=40)
    assert found.fun == np.nanmin(values) == shifted_sphere(found.x)
    assert found.nfev == len(values) == found.evaluations[-1]
    assert found.trace.tolist() == [np.nanmin([math.inf, *values[:n]]) for n in found.evaluations]


@pytest.mark.parametrize("name", ALL)
def test_failing_throughout_is_an_error(name):
    with pytest.raises(StudyError, match="NaN"):
        minimize(lambda x: math.nan, BOUNDS, name, budget=16)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("bounds", [[(2, 2), (1000, 1001), (-1e6, 1e6)], [(0, 1)]])
def test_points_stay_in_awkward_boxes(name, bounds):
    seen = []
    minimize(lambda x: seen.append(x) or 0.0, bounds, name, budget=24)
    lower, upper = np.array(bounds).T
    assert np.all((lower <= seen) & (seen <= upper))


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("transfer", ["threshold", "sigmoid"])
@pytest.mark.parametrize("cap", [None, 3])
def test_masks_are_never_empty_or_over_their_cap(name, transfer, cap):
    space = {"mask": Mask(12, cap, transfer), "depth": Int(1, 1000)}
    for params in history(name, space, lambda params: -len(Mask.columns(params["mask"])), budget=16):
        assert 1 <= len(Mask.columns(params["mask"])) <= (cap or 12)


@pytest.mark.parametrize("name", ALL)
def test_a_space_with_one_point_is_evaluated_once(name):
    assert history(name, {}, lambda params: 0) == [{}]
    assert history(name, {"depth": Int(3, 3)}, lambda params: 0) == [{"depth": 3}]


def median_error(name, budget, seeds):
    return np.median(
        [minimize(shifted_sphere, BOUNDS, name, budget, seed, True).fun for seed in range(seeds)]
    )


# As published, HEOA, AHEO, CHIO and LFD lose to random search here; test_rules.py pins them instead.
@pytest.mark.parametrize("name", sorted(set(BUDGETED) - {"random", "heoa", "aheo", "chio", "lfd"}))
def test_it_beats_random_search_on_a_shifted_optimum(name):
    budget, seeds = {"optuna": (60, 1), "cmaes": (300, 1)}.get(name, (2000, 9))
    assert median_error(name, budget, seeds) < median_error("random", budget, 9)


@pytest.mark.parametrize("name", ["ssa-invariant", "woa-invariant", "aheo-invariant", "gsk", "chio", "cmaes"])
def test_moving_the_problem_and_its_box_moves_the_answer(name):
    here = minimize(shifted_sphere, BOUNDS, name, 200, vectorized=True)
    there = minimize(lambda x: shifted_sphere(x - 1000), np.add(BOUNDS, 1000), name, 200, vectorized=True)
    np.testing.assert_allclose(there.x - 1000, here.x, atol=1e-6)
