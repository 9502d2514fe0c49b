import math

import numpy as np
import pytest

from pavesearch.search import Choice, Float, Int, Mask, Search
from pavesearch.search.minimize import minimize
from pavesearch.search.optimizers.auto import CMAES_BUDGET, Hints

SPACE = {"trees": Int(10, 1000, log=True), "rate": Float(0, 1), "kind": Choice(["a", "b", "c"])}


def history(space, score, searcher="auto", budget=40, seed=0, hints=None):
    search, asked = Search(searcher, space, budget=budget, seed=seed, hints=hints), []
    while candidates := search.ask():
        asked += candidates
        search.tell([score(params) for params in candidates])
    return asked


def by_rate(params):
    return -abs(params["rate"] - 0.8)


@pytest.mark.parametrize("budget", [1, 20])
def test_starts_come_first_and_are_moved_into_the_space(budget):
    starts = [
        {"trees": 50, "rate": 0.25, "kind": "c"},
        {"trees": 5000, "rate": None, "kind": "z", "unsearched": 1},
        {"trees": 9000},  # the same point as the last
        {"trees": 20, "rate": -1, "kind": "a"},
    ]
    expected = [
        {"trees": 50, "rate": 0.25, "kind": "c"},
        {"trees": 1000, "rate": 0.5, "kind": "b"},
        {"trees": 20, "rate": 0, "kind": "a"},
    ]
    assert history(SPACE, by_rate, budget=budget, hints=Hints(starts))[:3] == expected[:budget]


def test_failing_starts_are_not_tried_again():
    hints = Hints([{"rate": 0.1}, {"rate": 0.2}])
    asked = history(SPACE, lambda params: math.nan, hints=hints)
    assert len(set(map(repr, asked))) == 40


def test_it_favours_the_cheap_where_cost_buys_nothing_and_pays_where_it_does():
    hints = Hints(cost=lambda params: params["trees"])

    def trees(score, thrift):
        spec = f"auto:tpe_share=0,thrift={thrift}"
        return np.array([[p["trees"] for p in history(SPACE, score, spec, 64, s, hints)] for s in range(4)])

    assert trees(by_rate, 1).sum() < trees(by_rate, 0).sum() / 2
    assert np.median(trees(lambda params: params["trees"], 1).max(axis=1)) > 900


def test_tpe_learns_from_trials_that_it_did_not_propose():
    # Every trial after the first 16 is TPE's. Left uninformed, its first ten would be uniform.
    space = {"rate": Float(0, 1), "kind": Choice(["a", "b"])}
    asked = [history(space, by_rate, "auto:tpe_share=1,population=8", 24, seed)[16:] for seed in range(6)]
    assert np.median([-by_rate(params) for run in asked for params in run]) < 0.2  # uniform draws give 0.3


def test_it_finds_the_best_branch_of_a_conditional_space():
    space = {"kind": Choice(list("abcd"))} | {kind: Float(0, 1, when={"kind": [kind]}) for kind in "abcd"}

    def score(params):
        return (params["kind"] == "c") - abs(params[params["kind"]] - 0.3)

    asked = history(space, score, budget=60)
    assert max(map(score, asked)) > 0.98
    assert sum(params["kind"] == "c" for params in asked) > 30


@pytest.mark.parametrize("cap", [None, 8])
def test_it_beats_random_masks(cap):
    def score(params):
        columns = Mask.columns(params["mask"])
        return (columns < 8).sum() - 0.3 * (columns >= 8).sum()

    space = {"mask": Mask(60, cap), "rate": Float(0, 1)}
    auto, random = (max(map(score, history(space, score, name, 120))) for name in ("auto", "random"))
    assert auto > random + 1


def test_a_small_space_is_used_up_with_few_repeats():
    asked = history({"a": Int(1, 4), "b": Choice(list("xyz"))}, lambda params: params["a"], budget=100)
    assert len(set(map(repr, asked))) == 12 and len(asked) < 24


def test_a_long_search_of_real_numbers_is_cmaes():
    def slanted(x):
        return ((x - 1).cumsum(axis=1) ** 2).sum(axis=1)

    auto, cmaes = (
        minimize(slanted, [(-5, 5)] * 3, name, CMAES_BUDGET, 0, True) for name in ("auto", "cmaes")
    )
    assert auto.fun == cmaes.fun < 1e-6


@pytest.mark.parametrize(("cost", "takes_part"), [(1, False), (1000, True)])
def test_tpe_takes_part_only_where_fits_are_dear(cost, takes_part):
    hints = Hints(cost=lambda params: cost)
    mixed, steps = (history(SPACE, by_rate, spec, 24, hints=hints) for spec in ("auto", "auto:tpe_share=0"))
    assert (mixed != steps) == takes_part
