"""Least squares on the class indicators with a Gaussian kernel: the least-squares SVM, in one solve."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pavesearch.models.base import Fitted, Fold, Params, Validation, rows_of
from pavesearch.models.distances import distance_blocks, gaussian, kernel_sums
from pavesearch.models.parameters import FLAG, POSITIVE, DeclaredModel, Parameter
from pavesearch.models.scaling import Scaler
from pavesearch.models.training import LOGIT_GAIN, Classes, limit_threads, row_weights, softmax
from pavesearch.search.space import Float

MOST_CENTRES = 4096  # with more rows than this, a random sample of them carries the kernel (Nyström)


@dataclass(frozen=True)
class FittedKernelRidge(Fitted):
    scaler: Scaler
    classes: Classes
    gamma: float
    centres: np.ndarray
    weights: np.ndarray  # (centres, classes)
    biases: np.ndarray

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.centres.size

    def scores(self, x: np.ndarray) -> np.ndarray:
        outputs = kernel_sums(self.scaler(x), self.centres, self.gamma, self.weights) + self.biases
        return self.classes.widen(softmax(LOGIT_GAIN * outputs))


class RidgeFold:
    """A fold's scaled rows, and the squared distances to its centres."""

    def __init__(self, fold: Fold) -> None:
        self.threads = fold.threads
        self.classes, self.labels = Classes.of(fold)
        self.scaler = Scaler.fit(train := fold.x[fold.train])
        self.train = self.centres = self.scaler(train).astype(np.float32)
        if len(train) > MOST_CENTRES:
            self.centres = np.random.default_rng(fold.seed).choice(self.train, MOST_CENTRES, replace=False)
        self.among, self.from_valid = map(self._distances, (self.centres, self.scaler(fold.x[fold.valid])))
        self.nbytes = sum(each.nbytes for each in (self.train, self.among, self.from_valid))

    def _distances(self, rows: np.ndarray) -> np.ndarray:
        squared = np.empty((len(rows), len(self.centres)))
        with limit_threads(self.threads):
            for block, values in distance_blocks(rows, self.centres):
                squared[block] = values
        return squared

    def fit(self, params: Params) -> FittedKernelRidge:
        from scipy.linalg import cho_factor, cho_solve

        gamma, penalty = params["relative_gamma"] / self.train.shape[1], params["penalty"]
        counts, targets = row_weights(self.labels, params["balanced"]), np.eye(len(self.classes))[self.labels]
        biases = counts @ targets / len(targets)
        system, right = gaussian(self.among * -gamma), targets - biases
        with limit_threads(self.threads):
            if self.centres is self.train:
                system[np.diag_indices_from(system)] += penalty / counts
            else:
                system, right = self._normal_equations(penalty * system, gamma, counts, right)
            weights = cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), right)
        return FittedKernelRidge(self.scaler, self.classes, gamma, self.centres, weights, biases)

    def _normal_equations(
        self, system: np.ndarray, gamma: float, counts: np.ndarray, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        right = np.zeros((len(system), targets.shape[1]))
        for start in range(0, len(targets), MOST_CENTRES):
            rows = slice(start, start + MOST_CENTRES)
            root = np.sqrt(counts[rows, None])
            kernel = gaussian(self._distances(self.train[rows]) * -gamma) * root
            system += kernel.T @ kernel
            right += kernel.T @ (targets[rows] * root)
        system[np.diag_indices_from(system)] *= 1 + 1e-9  # two centres may be the same row
        return system, right


class KernelRidge(DeclaredModel):
    name = "kernel-ridge"
    parameters: ClassVar = {
        "penalty": Parameter(0.05, POSITIVE, Float(0.003, 1, log=True)),
        "relative_gamma": Parameter(0.3, POSITIVE, Float(0.03, 3, log=True)),
        "balanced": Parameter(False, FLAG),
    }
    starts = rows_of(("penalty", "relative_gamma"), (0.05, 0.3), (0.02, 0.1), (0.2, 0.3), (0.05, 1))

    def cost(self, params: Params) -> float:
        return 2.0

    def prepare(self, fold: Fold) -> RidgeFold:
        return RidgeFold(fold)

    def validate(self, prepared: RidgeFold, params: Params) -> Validation:
        fitted = prepared.fit(params)
        outputs = gaussian(prepared.from_valid * -fitted.gamma) @ fitted.weights + fitted.biases
        return Validation(prepared.classes.seen[outputs.argmax(axis=1)], fitted.size)

    def fit(self, fold: Fold, params: Params) -> FittedKernelRidge:
        return self.prepare(fold).fit(params)
