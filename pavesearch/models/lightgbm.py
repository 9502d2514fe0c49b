"""Gradient-boosted trees through LightGBM's native interface, with its parameter names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pavesearch.models.base import Fitted, Fold, Params, Validation, rows_of
from pavesearch.models.parameters import FLAG, NOT_NEGATIVE, POSITIVE, SHARE, DeclaredModel, Parameter, whole
from pavesearch.models.training import Classes, row_weights
from pavesearch.search.space import Choice, Float, Int


def _probabilities(booster: Any, classes: Classes, x: np.ndarray, threads: int) -> np.ndarray:
    if len(classes) == 1 or not len(x):
        return classes.widen(np.ones((len(x), len(classes))))
    output = booster.predict(x, num_threads=threads)
    return classes.widen(np.column_stack([1 - output, output]) if output.ndim == 1 else output)


def _nodes(booster: Any) -> int:
    return booster.num_trees() + 2 * int(booster.feature_importance("split").sum())


@dataclass(frozen=True)
class FittedLightGbm(Fitted):
    classes: Classes
    text: str  # LightGBM's own model format
    threads: int = 1
    size: int = 0

    @cached_property
    def booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def scores(self, x: np.ndarray) -> np.ndarray:
        return _probabilities(self.booster, self.classes, x, self.threads)


class LightGbmFold:
    """A fold's training rows, binned once for all candidates with the same `max_bin` and `balanced`."""

    def __init__(self, fold: Fold) -> None:
        self.seed, self.threads = fold.seed, fold.threads
        self.classes, self.labels = Classes.of(fold)
        self.train, self.valid = fold.x[fold.train], fold.x[fold.valid]
        self._binned: dict[tuple[int, bool], Any] = {}

    @property
    def nbytes(self) -> int:
        """An estimate: the bins, at up to two bytes a cell, live in LightGBM's own memory."""
        return self.train.nbytes + self.valid.nbytes + 2 * self.train.size + 2 * self.labels.nbytes

    def boost(self, params: Params) -> Any:
        import lightgbm

        settings = {
            **params,
            **(
                {"objective": "multiclass", "num_class": len(self.classes)}
                if len(self.classes) > 2
                else {"objective": "binary"}
            ),
            "bagging_freq": int(params["bagging_fraction"] < 1),  # at 0, the fraction is ignored
            "feature_pre_filter": False,  # or the bins would depend on `min_data_in_leaf`
            "deterministic": True,
            "force_col_wise": True,
            "seed": self.seed,
            "num_threads": self.threads,
            "metric": "None",
            "verbosity": -1,
        }
        balanced, rounds = settings.pop("balanced"), settings.pop("num_iterations")
        key = (settings["max_bin"], balanced)
        if key not in self._binned:
            weights = row_weights(self.labels, balanced)
            self._binned = {
                key: lightgbm.Dataset(self.train, self.labels, weight=weights, params=settings).construct()
            }
        booster = lightgbm.Booster(settings, self._binned[key])
        for _ in range(rounds):
            booster.update()
        return booster


class LightGbm(DeclaredModel):
    name = "lightgbm"
    parameters: ClassVar = {
        "num_iterations": Parameter(100, whole(1, 100_000), Int(30, 500, log=True)),
        "learning_rate": Parameter(0.1, POSITIVE, Float(0.03, 0.3, log=True)),
        "num_leaves": Parameter(31, whole(2, 131_072), Int(4, 48, log=True)),
        "min_data_in_leaf": Parameter(20, whole(1, 1_000_000), Int(3, 50, log=True)),
        "feature_fraction": Parameter(1.0, SHARE, Float(0.15, 1.0, log=True)),
        "lambda_l2": Parameter(0.0, NOT_NEGATIVE, Float(0.001, 10, log=True)),
        "extra_trees": Parameter(False, FLAG, Choice([False, True])),
        "lambda_l1": Parameter(0.0, NOT_NEGATIVE),
        "max_depth": Parameter(-1, whole(-1, 1_000)),
        "bagging_fraction": Parameter(1.0, SHARE),
        "min_gain_to_split": Parameter(0.0, NOT_NEGATIVE),
        "max_bin": Parameter(255, whole(2, 65_535)),
        "balanced": Parameter(True, FLAG),
    }
    starts = rows_of(
        list(parameters)[:7],  # those that are searched
        (50, 0.2, 6, 20, 0.3, 0.1, False),
        (50, 0.25, 8, 5, 0.3, 0.1, True),
        (100, 0.15, 16, 10, 0.25, 1, False),
        (100, 0.2, 16, 4, 0.6, 0.01, True),
        (300, 0.06, 24, 20, 0.7, 1, False),
    )

    def cost(self, params: Params) -> float:
        tree = (params["num_leaves"] / params["min_data_in_leaf"] ** 0.5) ** 0.5
        return 0.1 * params["num_iterations"] * tree * (0.4 + params["feature_fraction"])

    def prepare(self, fold: Fold) -> LightGbmFold:
        return LightGbmFold(fold)

    def validate(self, prepared: LightGbmFold, params: Params) -> Validation:
        booster = prepared.boost(params)
        scores = _probabilities(booster, prepared.classes, prepared.valid, prepared.threads)
        return Validation(scores.argmax(axis=1), _nodes(booster))

    def fit(self, fold: Fold, params: Params) -> FittedLightGbm:
        prepared = self.prepare(fold)
        booster = prepared.boost(params)
        return FittedLightGbm(prepared.classes, booster.model_to_string(), fold.threads, _nodes(booster))
