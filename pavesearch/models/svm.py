"""Support vector machines with a Gaussian kernel."""

from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from pavesearch.models.base import Fitted, Fold, Params, Validation
from pavesearch.models.parameters import FLAG, NULL, POSITIVE, DeclaredModel, Parameter, one_of, whole
from pavesearch.models.scaling import Scaler
from pavesearch.models.training import Classes, limit_threads, row_weights, softmax
from pavesearch.search.space import Domain, Float

DISTANCE_BYTES = 48 << 20  # per fold; beyond it the solver computes the distances that it needs
_SLOW_ROWS = 20_000
_BLOCK_CELLS = 1 << 18


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distances = (-2 * a) @ b.T
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return np.maximum(distances, 0, out=distances)


def _blocks(rows: int, width: int) -> list[slice]:
    """Runs of rows whose distances to `width` others fit in the processor's cache."""
    step = max(32, _BLOCK_CELLS // max(width, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]


@dataclass(frozen=True)
class FittedSvm(Fitted):
    """Two-class machines over one set of support vectors: one per pair of classes, or one per class."""

    scaler: Scaler
    classes: Classes
    multiclass: str
    gamma: float
    support: np.ndarray  # (vectors, columns), scaled
    weights: np.ndarray  # (vectors, machines)
    biases: np.ndarray

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.support.size

    def decisions(self, scaled: np.ndarray) -> np.ndarray:
        """Each machine's signed margin, positive for its first class."""
        decisions = np.empty((len(scaled), len(self.biases)))
        for block in _blocks(len(scaled), len(self.support)):
            kernel = _squared_distances(scaled[block], self.support)
            kernel *= -self.gamma
            decisions[block] = np.exp(kernel, out=kernel) @ self.weights + self.biases
        return decisions

    def winners(self, decisions: np.ndarray) -> np.ndarray:
        if self.multiclass == "ovr":
            return decisions.argmax(axis=1)
        votes = np.zeros((len(self.classes), len(decisions)), dtype=np.int32)
        for (first, second), won in zip(_pairs(self.classes), decisions.T > 0, strict=True):
            votes[first] += won
            votes[second] += ~won
        return votes.argmax(axis=0)

    def scores(self, x: np.ndarray) -> np.ndarray:
        margins = decisions = self.decisions(self.scaler(x))
        if self.multiclass == "ovo":
            # A class is as strong as its worst duel. Where duels go round in a circle, the vote decides.
            margins = np.full((len(x), len(self.classes)), np.inf if self.biases.size else 0.0)
            for (first, second), decision in zip(_pairs(self.classes), decisions.T, strict=True):
                margins[:, first] = np.minimum(margins[:, first], decision)
                margins[:, second] = np.minimum(margins[:, second], -decision)
        margins[np.arange(len(x)), self.winners(decisions)] = margins.max(axis=1) + 1e-9
        return self.classes.widen(softmax(margins))


def _pairs(classes: Classes) -> list[tuple[int, int]]:
    return list(combinations(range(len(classes)), 2))


class SvmFold:
    """A fold's scaled rows, sorted by class, and the squared distances between its training rows."""

    def __init__(self, fold: Fold) -> None:
        self.threads = fold.threads
        self.classes, labels = Classes.of(fold)
        order = np.argsort(labels, kind="stable")
        train = fold.x[fold.train[order]]
        self.labels = labels[order]
        self.scaler = Scaler.fit(train)
        self.train, self.valid = self.scaler(train), self.scaler(fold.x[fold.valid])
        kept = len(train) if 4 * len(train) ** 2 <= DISTANCE_BYTES else 0
        self.distances = np.empty((kept, kept), dtype=np.float32)
        with limit_threads(fold.threads):
            for block in _blocks(kept, kept):
                self.distances[block] = _squared_distances(self.train[block], self.train)
        np.fill_diagonal(self.distances, 0)
        self._machines: dict[tuple[str, bool], list[tuple[np.ndarray, np.ndarray]]] = {}

    @property
    def nbytes(self) -> int:
        return self.distances.nbytes + self.train.nbytes + self.valid.nbytes

    def machines(self, multiclass: str, balanced: bool) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each two-class machine, its rows and their weights, negated for the negative side."""
        if (multiclass, balanced) not in self._machines:
            weights = row_weights(self.labels, balanced)
            member = [self.labels == label for label in range(len(self.classes))]
            if multiclass == "ovo":
                sides = [(member[first], member[second]) for first, second in _pairs(self.classes)]
            else:
                sides = [(own, ~own) for own in member]
            self._machines[multiclass, balanced] = [
                (
                    np.flatnonzero(plus | minus).astype(np.uint32),
                    np.where(plus, weights, -weights)[plus | minus],
                )
                for plus, minus in sides
            ]
        return self._machines[multiclass, balanced]

    def fit(self, params: Params) -> FittedSvm:
        from pavesearch.models.svm_solver import KERNEL_CACHE_BYTES, solve

        gamma = float(params["gamma"] or params["relative_gamma"] / self.train.shape[1])
        multiclass = params["multiclass"] if len(self.classes) > 1 else "ovo"
        machines = self.machines(multiclass, params["balanced"])
        weights, biases = np.zeros((len(machines), len(self.train))), np.empty(len(machines))
        for machine, (rows, signed) in enumerate(machines):
            # The solver reads features only where no distances are stored.
            columns = np.empty((0, 0), np.float32) if self.distances.size else self.train[rows].T
            weights[machine, rows], biases[machine] = solve(
                self.distances,
                rows,
                np.ascontiguousarray(columns, dtype=np.float32),
                signed * params["C"],
                gamma,
                params["steps_per_row"] * len(rows),
                min(len(rows), max(2, KERNEL_CACHE_BYTES // (4 * len(rows)))),
            )
        used = weights.any(axis=0)
        return FittedSvm(
            self.scaler, self.classes, multiclass, gamma, self.train[used], weights[:, used].T, biases
        )


class Svm(DeclaredModel):
    """Squared distances between z-scores grow with the columns, so the search is over gamma times their count."""

    name = "svm"
    parameters: ClassVar = {
        "C": Parameter(1.0, POSITIVE, Float(0.1, 1000, log=True)),
        "relative_gamma": Parameter(1.0, POSITIVE, Float(0.01, 10, log=True)),
        "gamma": Parameter(None, POSITIVE | NULL),
        "multiclass": Parameter("ovo", one_of("ovo", "ovr")),
        "balanced": Parameter(True, FLAG),
        "steps_per_row": Parameter(200, whole(1, 1_000_000)),
    }

    def space(self) -> dict[str, Domain]:
        space = super().space()
        if self.fixed.get("gamma"):
            space.pop("relative_gamma", None)
        return space

    def caution(self, rows: int, columns: int) -> str | None:
        if rows <= _SLOW_ROWS:
            return None
        return (
            f"An SVM's fitting time grows with the square of the rows, and there are {rows:,}: "
            "lightgbm, mlp or logistic will finish much sooner."
        )

    def prepare(self, fold: Fold) -> SvmFold:
        return SvmFold(fold)

    def validate(self, prepared: SvmFold, params: Params) -> Validation:
        fitted = prepared.fit(params)
        with limit_threads(prepared.threads):
            winners = fitted.winners(fitted.decisions(prepared.valid))
        return Validation(prepared.classes.seen[winners], fitted.size)

    def fit(self, fold: Fold, params: Params) -> FittedSvm:
        return self.prepare(fold).fit(params)
