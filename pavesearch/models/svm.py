"""Support vector machines with a Gaussian kernel."""

from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from pavesearch.models.base import Fitted, Fold, Params, Validation
from pavesearch.models.distances import distance_blocks, kernel_sums
from pavesearch.models.parameters import FLAG, NULL, POSITIVE, DeclaredModel, Parameter, one_of, whole
from pavesearch.models.scaling import Scaler
from pavesearch.models.training import Classes, limit_threads, row_weights, softmax
from pavesearch.search.space import Domain, Float

DISTANCE_BYTES = 48 << 20  # per fold; beyond it the solver computes the distances that it needs
KERNEL_CACHE_BYTES = 192 << 20  # during one fit
_SLOW_ROWS = 20_000


def kernel_caution(model: str, rows: int) -> str | None:
    if rows <= _SLOW_ROWS:
        return None
    return (
        f"{model}'s fitting time grows with the square of the rows, and it trains on {rows:,}: "
        "lightgbm, mlp or logistic will finish much sooner."
    )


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
        return kernel_sums(scaled, self.support, self.gamma, self.weights) + self.biases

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
            for block, squared in distance_blocks(self.train[:kept], self.train[:kept]):
                np.maximum(squared, 0, out=self.distances[block])
        np.fill_diagonal(self.distances, 0)
        columns = self.train.T[:0] if kept else self.train.T
        self.columns = np.pad(columns, ((0, -len(columns) % 4), (0, 0))).astype(np.float32, order="C")
        self._machines: dict[tuple[str, bool], list[tuple[np.ndarray, np.ndarray]]] = {}

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (self.distances, self.columns, self.train, self.valid))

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
        from pavesearch.models.svm_solver import Kernel, solve

        gamma = float(params["gamma"] or params["relative_gamma"] / self.train.shape[1])
        multiclass = params["multiclass"] if len(self.classes) > 1 else "ovo"
        machines = self.machines(multiclass, params["balanced"])
        weights, biases = np.zeros((len(machines), len(self.train))), np.empty(len(machines))
        longest = max((len(rows) for rows, _ in machines), default=0)
        cache = np.empty(min(longest**2, max(2 * longest, KERNEL_CACHE_BYTES // 4)), dtype=np.float32)
        for machine, (rows, signed) in enumerate(machines):
            n = len(rows)
            slots = cache[: min(n, len(cache) // n) * n].reshape(-1, n)
            kernel = Kernel(gamma, self.distances, rows, self.columns.take(rows, axis=1), slots)
            weights[machine, rows], biases[machine] = solve(
                kernel, signed * params["C"], params["steps_per_row"] * n
            )
        used = weights.any(axis=0)
        return FittedSvm(
            self.scaler, self.classes, multiclass, gamma, self.train[used], weights[:, used].T, biases
        )


class Svm(DeclaredModel):
    """Squared distances grow with the number of columns, so the search is over gamma times that number."""

    name = "svm"
    parameters: ClassVar = {
        "C": Parameter(1.0, POSITIVE, Float(0.1, 1000, log=True)),
        "relative_gamma": Parameter(1.0, POSITIVE, Float(0.01, 10, log=True)),
        "gamma": Parameter(None, POSITIVE | NULL),
        "multiclass": Parameter("ovo", one_of("ovo", "ovr")),
        "balanced": Parameter(True, FLAG),
        "steps_per_row": Parameter(200, whole(1, 1_000_000)),
    }
    starts = tuple(
        {"C": c, "relative_gamma": gamma}
        for c, gamma in [(1, 1), (3, 0.3), (10, 1), (10, 0.1), (100, 0.3), (100, 0.03)]
    )

    def cost(self, params: Params) -> float:
        return 1.0

    def space(self) -> dict[str, Domain]:
        space = super().space()
        if self.fixed.get("gamma"):
            space.pop("relative_gamma", None)
        return space

    def caution(self, rows: int, columns: int) -> str | None:
        return kernel_caution("An SVM", rows)

    def prepare(self, fold: Fold) -> SvmFold:
        return SvmFold(fold)

    def validate(self, prepared: SvmFold, params: Params) -> Validation:
        fitted = prepared.fit(params)
        with limit_threads(prepared.threads):
            winners = fitted.winners(fitted.decisions(prepared.valid))
        return Validation(prepared.classes.seen[winners], fitted.size)

    def fit(self, fold: Fold, params: Params) -> FittedSvm:
        return self.prepare(fold).fit(params)
