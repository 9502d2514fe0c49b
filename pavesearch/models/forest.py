"""Random forest (Breiman 2001): Gini trees on bootstrap samples, with random columns at each node."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pavesearch.models.base import Fitted, Fold, Params, Validation, rows_of
from pavesearch.models.parameters import FLAG, NULL, SHARE, DeclaredModel, Parameter, one_of, whole
from pavesearch.models.scaling import Scaler
from pavesearch.models.training import Classes
from pavesearch.search.space import Float, Int


@dataclass(frozen=True)
class FittedForest(Fitted):
    """All trees' nodes, end to end; `forest_trees.grow` describes the arrays."""

    scaler: Scaler
    classes: Classes
    roots: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    shares: np.ndarray
    size: int = 0

    def scores(self, x: np.ndarray) -> np.ndarray:
        from pavesearch.models.forest_trees import vote

        scaled = np.ascontiguousarray(self.scaler(x))
        votes = vote(scaled, self.roots, self.column, self.threshold, self.child, self.shares)
        return self.classes.widen(votes / votes.sum(axis=1, keepdims=True))


class ForestFold:
    """A fold's training rows, ranked into bins."""

    def __init__(self, fold: Fold) -> None:
        from pavesearch.models.forest_trees import bin_columns

        self.seed, self.threads, self.valid = fold.seed, fold.threads, fold.x[fold.valid]
        self.classes, self.labels = Classes.of(fold)
        train = fold.x[fold.train]
        self.scaler = Scaler.fit(train)  # trees need only its filling of missing cells
        columns = np.ascontiguousarray(self.scaler(train).T)
        self.binned = bin_columns(columns, columns.argsort(axis=1))
        self.members = [np.flatnonzero(self.labels == label) for label in range(len(self.classes))]
        self.nbytes = sum(part.nbytes for part in (*self.binned, *self.members, self.labels, self.valid))

    def bootstrap(self, rng: np.random.Generator, balanced: bool) -> np.ndarray:
        """How often each row is drawn. If `balanced`, the draws are shared equally among the classes."""
        n = len(self.labels)
        pools = self.members if balanced else [np.arange(n)]
        drawn = [pool[rng.integers(len(pool), size=n // len(pools))] for pool in pools]
        return np.bincount(np.concatenate(drawn), minlength=n)

    def fit(self, params: Params) -> FittedForest:
        from pavesearch.models.forest_trees import grow

        columns, share = self.valid.shape[1], params["max_features"]
        tried = math.isqrt(columns) if share == "sqrt" else max(1, int(share * columns))
        shape = len(self.classes), tried, params["max_depth"] or -1, params["min_samples_leaf"]

        def tree(index: int) -> tuple[np.ndarray, ...]:
            rng = np.random.default_rng([self.seed, index])
            draws = self.bootstrap(rng, params["balanced"])
            return grow(*self.binned, self.labels, draws, *shape, rng.integers(1 << 64, dtype=np.uint64))

        with ThreadPoolExecutor(self.threads) as pool:
            trees = list((pool.map if self.threads > 1 else map)(tree, range(params["trees"])))
        ends = np.cumsum([0] + [len(each[0]) for each in trees])
        column, threshold, child, shares = map(np.concatenate, zip(*trees, strict=True))
        return FittedForest(
            self.scaler, self.classes, ends[:-1], column, threshold, child, shares, len(column)
        )


class Forest(DeclaredModel):
    name = "forest"
    parameters: ClassVar = {
        "trees": Parameter(100, whole(1, 100_000), Int(50, 400, log=True)),
        "max_features": Parameter("sqrt", SHARE | one_of("sqrt"), Float(0.03, 0.6, log=True)),
        "max_depth": Parameter(None, whole(1, 1_000) | NULL, Int(6, 40, log=True)),
        "min_samples_leaf": Parameter(1, whole(1, 1_000_000), Int(1, 16, log=True)),
        "balanced": Parameter(True, FLAG),
    }
    starts = rows_of(
        ("trees", "max_features", "max_depth", "min_samples_leaf"),
        (100, 0.1, 20, 3),
        (100, 0.2, 30, 1),
        (200, 0.4, 30, 1),
    )

    def cost(self, params: Params) -> float:
        share = 0.2 if params["max_features"] == "sqrt" else params["max_features"]
        return 0.3 * params["trees"] * (0.1 + share)

    def prepare(self, fold: Fold) -> ForestFold:
        return ForestFold(fold)

    def validate(self, prepared: ForestFold, params: Params) -> Validation:
        fitted = prepared.fit(params)
        return Validation(fitted.scores(prepared.valid).argmax(axis=1), fitted.size)

    def fit(self, fold: Fold, params: Params) -> FittedForest:
        return self.prepare(fold).fit(params)
