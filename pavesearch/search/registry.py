"""The searchers by name."""

from typing import Any

from pavesearch.errors import InputError
from pavesearch.plugins import Registry, format_spec, parse_spec
from pavesearch.search.optimizer import Optimizer

Searcher = str | type[Optimizer]

_PACKAGE = "pavesearch.search.optimizers"
SEARCHERS = Registry(
    "searcher",
    {
        "auto": f"{_PACKAGE}.auto:Auto",
        "ssa": f"{_PACKAGE}.ssa:SSA",
        "woa": f"{_PACKAGE}.woa:WOA",
        "heoa": f"{_PACKAGE}.heoa:HEOA",
        "aheo": f"{_PACKAGE}.aheo:AHEO",
        "ssa-invariant": f"{_PACKAGE}.ssa:InvariantSSA",
        "woa-invariant": f"{_PACKAGE}.woa:InvariantWOA",
        "aheo-invariant": f"{_PACKAGE}.aheo:InvariantAHEO",
        "hho": f"{_PACKAGE}.hho:HHO",
        "gsk": f"{_PACKAGE}.gsk:GSK",
        "chio": f"{_PACKAGE}.chio:CHIO",
        "lfd": f"{_PACKAGE}.lfd:LFD",
        "cmaes": f"{_PACKAGE}.cma:CMAES",
        "optuna": f"{_PACKAGE}.tpe:TPE",
        "random": f"{_PACKAGE}.baselines:Random",
        "grid": f"{_PACKAGE}.grid:Grid",
        "none": f"{_PACKAGE}.baselines:Defaults",
    },
)


def searcher_name(searcher: Searcher) -> str:
    """The canonical text of a spec, with settings in alphabetical order; for a class, its name."""
    return format_spec(*parse_spec(searcher)) if isinstance(searcher, str) else _checked(searcher).__name__


def create_optimizer(searcher: Searcher, **problem: Any) -> Optimizer:
    if not isinstance(searcher, str):
        return _checked(searcher).create({}, **problem)
    name, settings = parse_spec(searcher)
    return _checked(SEARCHERS.load(name)).create(settings, **problem)


def _checked(kind: object) -> type[Optimizer]:
    if not (isinstance(kind, type) and issubclass(kind, Optimizer)) or kind.move is Optimizer.move:
        raise InputError(f"{kind!r} is not a searcher: give a name, or an Optimizer subclass with a move().")
    return kind
