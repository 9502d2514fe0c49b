"""The settings of a study: those that decide its results, and those that only say where it runs."""

import getpass
import math
import os
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from pavesearch.errors import InputError
from pavesearch.features.cache import RowCache, default_cache_folder
from pavesearch.metrics import METRICS
from pavesearch.plugins import split_specs, unknown
from pavesearch.search.space import whole_number

ENGINES = ("auto", "batch", "tune")
SPLITS = ("random", "leave-one-group-out")
MOST_REPEATS = 1000
MOST_BUDGET = 1_000_000


@dataclass(frozen=True)
class Protocol:
    budget: int = 50
    repeats: int = 5
    seed: int = 0
    metric: str = "macro_f1"
    split: Literal["random", "leave-one-group-out"] = "random"
    test_size: float = 0.3
    folds: int = 5
    threads: int = 1  # per fit; it changes the order of sums, so it is part of the study
    time_budget: float | None = None  # seconds of searching, shared equally among the runs

    def __post_init__(self) -> None:
        for name, least in {"budget": 1, "repeats": 1, "seed": 0, "folds": 2, "threads": 1}.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least=least))
        for name, most in {"budget": MOST_BUDGET, "repeats": MOST_REPEATS, "folds": 100}.items():
            if getattr(self, name) > most:
                raise InputError(f"{name} may be at most {most:,}, got {getattr(self, name):,}.")
        if self.split not in SPLITS:
            raise unknown("split", self.split, SPLITS)
        if self.metric not in METRICS:
            raise unknown("metric", self.metric, METRICS)
        if not (isinstance(self.test_size, Real) and 0 < self.test_size < 1):
            raise InputError(f"test_size must be a share between 0 and 1, got {self.test_size!r}.")
        if self.time_budget is not None and not 0 < self.time_budget < math.inf:
            raise InputError(f"time_budget must be a number of seconds above 0, got {self.time_budget!r}.")


def given(**settings: Any) -> dict[str, Any]:
    """The keywords that a user has set."""
    return {name: value for name, value in settings.items() if value is not None}


def listed(choice: Any) -> list[Any] | None:
    """One thing, several, or text with commas, as a list."""
    if choice is None:
        return None
    items = split_specs(choice) if isinstance(choice, str) else choice
    if isinstance(items, list | tuple) and not items:
        raise InputError("A list of features, models or searchers is empty: name at least one.")
    return list(items) if isinstance(items, list | tuple) else [items]


def default_user() -> str:
    return os.environ.get("PAVESEARCH_USER") or getpass.getuser()


@dataclass(frozen=True)
class Venue:
    """All of this may change when a study is resumed."""

    engine: str = "auto"
    cpus: int | None = None
    gpus: float | None = None  # per trial; None takes each model's preference where there are GPUs
    address: str | None = None
    user: str = field(default_factory=default_user)
    cache: str | Path | None = None
    trial_limit: float = 4 * 3600.0  # seconds

    def __post_init__(self) -> None:
        if self.engine not in ENGINES:
            raise unknown("engine", self.engine, ENGINES)
        if self.cpus is not None:
            whole_number("cpus", self.cpus, least=1)
        if self.gpus is not None and not (self.gpus == 0 or 0.01 <= self.gpus <= 1):
            raise InputError(f"gpus is the part of one GPU that a trial takes, 0 to 1; got {self.gpus!r}.")
        if not 0 < self.trial_limit < 1e7:
            raise InputError(f"trial_limit must be from 0 to 10 million seconds, got {self.trial_limit!r}.")

    @property
    def row_cache(self) -> RowCache:
        return RowCache(self.cache or default_cache_folder())
