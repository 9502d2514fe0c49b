"""Checks a benchmark's suite and optimizers, and pairs them with the specification that is stored."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pavesearch.errors import InputError
from pavesearch.fingerprint import fingerprint
from pavesearch.plugins import parse_spec
from pavesearch.records.bench import BenchSpec, FunctionSpec, OptimizerSpec
from pavesearch.search import SEARCHERS, searcher_name
from pavesearch.search.functions import Function, suite
from pavesearch.search.registry import Searcher
from pavesearch.study.bench_work import OptimizerWork
from pavesearch.study.settings import Protocol

AGENTS = 50  # as in the ridgelet paper
CENTRED_REPEATS = 5
CHECKPOINTS = 50
MOST_DIMENSIONS = 200


@dataclass(frozen=True)
class BenchPlan:
    spec: BenchSpec
    functions: list[Function]
    works: dict[str, OptimizerWork]


def plan_bench(
    name: str, dimensions: int | None, searchers: Sequence[Searcher], protocol: Protocol
) -> BenchPlan:
    functions = suite(name, dimensions)
    if dimensions and dimensions > MOST_DIMENSIONS:
        raise InputError(f"dimensions may be at most {MOST_DIMENSIONS}, got {dimensions:,}.")
    described = tuple(
        FunctionSpec(
            name=f.name, dimensions=len(f.upper), radius=f.upper[0], optimum=f.optimum, shiftable=f.shiftable
        )
        for f in functions
    )
    steps = np.ceil(np.arange(1, CHECKPOINTS + 1) * protocol.budget / CHECKPOINTS)
    checkpoints = tuple(np.unique(steps).astype(int).tolist())
    works: dict[str, OptimizerWork] = {}
    for searcher in searchers:
        if (arm := searcher_name(searcher)) in works:
            raise InputError(f"{arm!r} is named twice. List each searcher once.")
        works[arm] = _work(searcher, protocol.budget, checkpoints)
    spec = BenchSpec(
        suite=name,
        functions=described,
        budget=protocol.budget,
        seed=protocol.seed,
        centred_repeats=CENTRED_REPEATS,
        checkpoints=checkpoints,
        repeats=protocol.repeats,
        arms=tuple(_describe(arm, work, functions[0]) for arm, work in works.items()),
    )
    return BenchPlan(spec, functions, works)


def _work(searcher: Searcher, budget: int, checkpoints: tuple[int, ...]) -> OptimizerWork:
    if not isinstance(searcher, str):
        return OptimizerWork(searcher, {"population": AGENTS}, budget, checkpoints)
    name, settings = parse_spec(searcher)
    kind = SEARCHERS.load(name)
    searcher_name(kind)  # refuses what is not an optimizer
    return OptimizerWork(kind, {"population": AGENTS} | settings, budget, checkpoints)


def _describe(name: str, work: OptimizerWork, function: Function) -> OptimizerSpec:
    optimizer = work.optimizer(function, seed=0)
    if optimizer.budget != work.budget:
        raise InputError(
            f"{name} sets its own number of evaluations, so it cannot be compared. Leave it out."
        )
    try:
        settings = json.loads(json.dumps(optimizer.settings, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"The settings of {name} must be numbers, text, booleans or None.") from error
    return OptimizerSpec(name=name, settings=settings, version=fingerprint(work.kind))
