"""Distributed hyperparameter and metaheuristic search for pavement-crack classifiers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pavesearch.api import Study, StudyResult
    from pavesearch.bench import Bench
    from pavesearch.data.annotations.cutting import cut
    from pavesearch.errors import InputError, StudyError
    from pavesearch.models import Estimator
    from pavesearch.predict.saved import load
    from pavesearch.search import Choice, Float, Int
    from pavesearch.search.minimize import minimize
    from pavesearch.study.arms import Arm, Selection, Stage

__all__ = [
    "Arm",
    "Bench",
    "Choice",
    "Estimator",
    "Float",
    "InputError",
    "Int",
    "Selection",
    "Stage",
    "Study",
    "StudyError",
    "StudyResult",
    "cut",
    "load",
    "minimize",
]

# Imported on first use, so that workers and `--help` load only what they need.
_HOMES = {
    "api": ("Study", "StudyResult"),
    "bench": ("Bench",),
    "data.annotations.cutting": ("cut",),
    "errors": ("InputError", "StudyError"),
    "models": ("Estimator",),
    "predict.saved": ("load",),
    "search": ("Choice", "Float", "Int"),
    "search.minimize": ("minimize",),
    "study.arms": ("Arm", "Selection", "Stage"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"pavesearch.{module}"), name)
    raise AttributeError(f"module 'pavesearch' has no attribute {name!r}")
