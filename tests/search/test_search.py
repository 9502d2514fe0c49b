import subprocess
import sys

import numpy as np
import pytest

from pavesearch.errors import InputError
from pavesearch.search import Choice, Float, Int, Mask, Search, searcher_name
from pavesearch.search.minimize import minimize
from pavesearch.search.optimizers.ssa import SSA
from tests.search.test_conformance import BOUNDS, history, shifted_sphere

PLANE = {"x": Float(0, 1), "y": Float(1, 100, log=True)}
SIX_POINTS = {"kernel": Choice(["a", "b"]), "depth": Int(1, 3)}
OWN_OPTIMIZER = """
from dataclasses import dataclass
from pavesearch.search import Optimizer, setting

@dataclass
class Jitter(Optimizer):
    scale: float = setting(0.1, 0, 1)

    def move(self):
        noise = self.rng.standard_normal((self.population, self.dimensions))
        return self.best_position + self.scale * self.span * noise
"""


def flat(params):
    return 0.0


def test_a_higher_score_is_better_and_equals_minimising_its_negative():
    visited = []
    minimize(lambda x: visited.append(x[0]) or (x[0] - 0.6) ** 2, [(-1, 1)], "ssa", budget=100)
    searched = history("ssa", {"x": Float(-1, 1)}, lambda params: -((params["x"] - 0.6) ** 2), budget=100)
    assert [params["x"] for params in searched] == pytest.approx(visited)
    assert visited[-10] == pytest.approx(0.6, abs=0.05)


def test_a_finite_space_ends_with_its_last_unseen_point():
    proposed = history("random", SIX_POINTS, flat, budget=500)
    assert len(set(map(repr, proposed))) == 6 and proposed[-1] not in proposed[:-1]


def test_none_proposes_the_defaults_once():
    assert history("none", PLANE, flat) == history("none", {"depth": Int(3, 3)}, flat) == [{}]


@pytest.mark.parametrize(
    ("spec", "space", "budget", "count"),
    [
        ("grid", SIX_POINTS, 2, 6),
        ("grid", {"mask": Mask(4, cap=2)}, 2, 10),
        ("grid", PLANE, 20, 20),
        ("grid", PLANE, 1, 1),
        ("grid", PLANE | {"kernel": Choice(["a", "b", "c"])}, 14, 12),
        ("grid:points=3", PLANE | {"kernel": Choice(range(4))}, 5, 36),
    ],
)
def test_a_grid_proposes_what_it_plans_and_nothing_twice(spec, space, budget, count):
    proposed = history(spec, space, flat, budget=budget)
    assert len(proposed) == len(set(map(repr, proposed))) == count
    assert Search(spec, space, budget=budget, seed=0).planned == count


def test_a_grid_is_even_on_each_parameters_own_scale():
    assert history("grid", PLANE, flat, budget=9) == [
        {"x": x, "y": y} for x in (0, 0.5, 1) for y in (1, 10, 100)
    ]


def test_threshold_masks_keep_the_useful_columns_and_drop_most_others():
    def score(params):
        return sum(1 if column in (2, 11, 17) else -0.2 for column in Mask.columns(params["mask"]))

    best = max(history("ssa-invariant", {"mask": Mask(20)}, score, budget=900), key=score)
    assert {2, 11, 17} <= set(Mask.columns(best["mask"])) and len(Mask.columns(best["mask"])) < 10


def test_ask_and_tell_must_alternate():
    search = Search("woa", PLANE, budget=20, seed=0)
    with pytest.raises(RuntimeError, match="ask"):
        search.tell([])
    search.ask()
    with pytest.raises(RuntimeError, match="twice"):
        search.ask()
    with pytest.raises(InputError, match="Expected 4 scores"):
        search.tell([1.0])


def test_a_users_own_optimizer_takes_settings(tmp_path):
    (tmp_path / "own.py").write_text(OWN_OPTIMIZER)
    spec = f"{tmp_path}/own.py:Jitter:scale=0.02"
    assert Search(spec, PLANE, budget=100, seed=0).settings == {"population": 10, "scale": 0.02}
    assert minimize(shifted_sphere, BOUNDS, spec, 2000, vectorized=True).fun < 0.05
    assert history(SSA) == history("ssa")


def test_names_are_canonical():
    assert searcher_name(" aheo:population=8, jump=0.5") == "aheo:jump=0.5,population=8"
    assert searcher_name(SSA) == "SSA"


@pytest.mark.parametrize(
    ("spec", "budget", "cause"),
    [
        ("wao", 9, "Did you mean 'woa'"),
        ("ssa:populaton=4", 9, "Did you mean 'population'"),
        ("ssa:population=1", 9, "population must be"),
        ("ssa:population=many", 9, "population must be"),
        ("ssa:population=1000000000", 9, "population must be"),
        ("ssa:seed=3", 9, "setting 'seed'"),
        ("aheo:jump=2", 9, "jump must be"),
        ("grid:points=1000", 9, "100,000"),
        ("ssa", 0, "budget must be"),
        (dict, 9, "not a searcher"),
    ],
)
def test_bad_searchers_are_refused_on_construction(spec, budget, cause):
    with pytest.raises(InputError, match=cause):
        Search(spec, PLANE, budget=budget, seed=0)


@pytest.mark.parametrize("bounds", [[], [0, 1], [(1, 0)], [(0, np.inf)], [(0, 1), (0,)], "box"])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(InputError, match="bounds"):
        minimize(sum, bounds)


def test_an_objective_cannot_corrupt_the_search():
    with pytest.raises(InputError, match="one per candidate"):
        minimize(np.sum, BOUNDS, vectorized=True)
    with pytest.raises(ValueError, match="read-only"):
        minimize(lambda x: x.fill(0), BOUNDS)


def test_constructing_any_search_imports_no_heavy_library():
    code = """
import sys
from pavesearch.search import SEARCHERS, Float, Search
for name in SEARCHERS:
    Search(name, {"x": Float(0, 1)}, budget=100, seed=0)
assert not {"optuna", "scipy", "cmaes", "ray", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
