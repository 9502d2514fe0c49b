"""Fitting and scoring candidates on one split. This runs in the workers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pavesearch.cluster.worker import Place, kept
from pavesearch.hashing import derive_seed
from pavesearch.metrics import METRICS, confusion_matrix
from pavesearch.models.base import Curves, Fitted, Fold, Model, Validation
from pavesearch.predict.packing import Packed, pack
from pavesearch.records import TEST
from pavesearch.study.candidates import MASK, Candidate, kept_columns, model_parameters


class FoldScore(NamedTuple):
    score: float
    size: int
    curves: Curves
    scores: np.ndarray | None = None  # of the validation rows, if they were asked for


class Tested(NamedTuple):
    scores: np.ndarray
    size: int
    curves: Curves


@dataclass(frozen=True)
class Problem:
    key: str
    model: Model
    metric: str
    classes: int
    labels: np.ndarray  # -1 for test rows: their labels never leave the driver
    groups: np.ndarray
    fold_of: np.ndarray  # per row: the fold that validates on it, or TEST
    columns: np.ndarray | None
    copies: int  # the matrix has this many augmented blocks of rows below the originals
    oversample: bool
    seed: int
    threads: int

    def warm_up(self) -> None:
        kept(("preloaded", self.model.spec), self.model.preload)

    def validate(self, place: Place, candidate: Candidate, folds: Sequence[int]) -> list[FoldScore]:
        params = self._params(candidate)
        return [self._validate_on(place, candidate, params, fold) for fold in folds]

    def test(self, place: Place, candidate: Candidate) -> Tested:
        """Fit on all training rows, and predict the test rows."""
        fold = self._fold(place, candidate, self.fold_of != TEST, None, "all")
        fitted = self.model.fit(fold, self._params(candidate))
        scores = self._scores(fitted, fold.x[np.flatnonzero(self.fold_of == TEST)])
        return Tested(scores, int(fitted.size), _plain(fitted.curves()))

    def hold_out(self, place: Place, candidate: Candidate, number: int) -> list[FoldScore]:
        """As `validate` on one fold, with the class scores of its rows."""
        checked = self.fold_of == number
        fold = self._fold(place, candidate, (self.fold_of != TEST) & ~checked, checked, number)
        fitted = self.model.fit(fold, self._params(candidate))
        scores = self._scores(fitted, fold.x[fold.valid])
        validation = Validation(scores.argmax(axis=1), fitted.size, fitted.curves())
        return [self._judge(validation, checked)._replace(scores=scores)]

    def keep(self, place: Place, candidate: Candidate) -> Packed:
        """Fit on all training rows, for saving."""
        fold = self._fold(place, candidate, self.fold_of != TEST, None, "all")
        return pack(self.model.fit(fold, self._params(candidate)))

    def embed(self, place: Place, candidate: Candidate) -> tuple[np.ndarray, bytes]:
        """Learnt features of all rows, and the network if it can be stored.

        The fit leaves out the first fold: later stages are scored on it.
        """
        fold = self._fold(place, candidate, self.fold_of > 0, None, 0)
        fitted: Fitted = self.model.fit(fold, self._params(candidate))
        network = b""
        with suppress(TypeError):
            network = pack(fitted).to_bytes()
        return np.asarray(fitted.embed(fold.x), dtype=np.float32), network

    def _params(self, candidate: Candidate) -> dict[str, Any]:
        return self.model.complete(model_parameters(candidate))

    def _scores(self, fitted: Fitted, x: np.ndarray) -> np.ndarray:
        scores = np.asarray(fitted.scores(x), dtype=float)
        if scores.shape != (len(x), self.classes) or not np.isfinite(scores).all():
            raise ValueError(f"scores() must give a finite array of shape {(len(x), self.classes)}")
        return scores

    def _validate_on(self, place: Place, candidate: Candidate, params: Candidate, fold: int) -> FoldScore:
        checked = self.fold_of == fold

        def prepare() -> Any:
            teaching = (self.fold_of != TEST) & ~checked
            return self.model.prepare(self._fold(place, candidate, teaching, checked, fold))

        # A mask rarely comes twice, so what is prepared for one would only crowd out the rest.
        prepared = prepare() if MASK in candidate else kept((self.key, place.matrix_key, fold), prepare)
        return self._judge(self.model.validate(prepared, params), checked)

    def _judge(self, validation: Validation, checked: np.ndarray) -> FoldScore:
        truth, predicted = self.labels[checked], np.asarray(validation.predicted)
        if predicted.shape != truth.shape or not (predicted.min() >= 0 and predicted.max() < self.classes):
            raise ValueError("the predictions hold NaN, or are not one class number per row")
        score = METRICS[self.metric](confusion_matrix(truth, predicted.astype(int), self.classes))
        curves = _plain(validation.curves) if self.model.single_split else {}
        return FoldScore(score, int(validation.size), curves)

    def _fold(
        self,
        place: Place,
        candidate: Candidate,
        teaching: np.ndarray,
        checked: np.ndarray | None,
        name: int | str,
    ) -> Fold:
        assert place.matrix is not None
        seed, blocks = derive_seed(self.seed, name), self.copies + 1
        known = teaching if checked is None else teaching | checked
        labels = np.tile(np.where(known, self.labels, -1), blocks)
        train = np.flatnonzero(np.tile(teaching, blocks))
        columns = kept_columns(self.columns, candidate)
        return Fold(
            x=place.matrix if columns is None else place.matrix[:, columns],
            y=labels,
            train=_oversampled(train, labels[train], seed) if self.oversample else train,
            valid=train[:0] if checked is None else np.flatnonzero(checked),
            classes=self.classes,
            seed=seed,
            groups=np.tile(self.groups, blocks),
            threads=self.threads,
            device=place.device,
            gpu_share=place.gpu_share,
            x_key=place.matrix_key if columns is None else "",
        )


def _oversampled(rows: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    generator, counts = np.random.default_rng(seed), np.bincount(labels)
    extra = [
        generator.choice(rows[labels == label], counts.max() - counts[label]) for label in np.unique(labels)
    ]
    return np.concatenate([rows, *extra])


def _plain(curves: Curves) -> Curves:
    """Short numbers that JSON can hold; a curve ends where it stops being finite."""
    finite = {name: np.asarray(values)[np.isfinite(values).cumprod() > 0] for name, values in curves.items()}
    return {name: [float(f"{value:.6g}") for value in values] for name, values in finite.items()}
