"""A user's own scikit-learn classifier or pipeline, as a model."""

import logging
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pavesearch.errors import InputError
from pavesearch.fingerprint import fingerprint
from pavesearch.models.base import Fitted, Fold, Model, Params, Validation
from pavesearch.models.scaling import Scaler
from pavesearch.models.svm import kernel_caution
from pavesearch.models.training import Classes, limit_threads, softmax
from pavesearch.plugins import unknown
from pavesearch.search.space import Choice, Domain

log = logging.getLogger(__name__)

_KERNEL_MACHINES = {"SVC", "NuSVC", "GaussianProcessClassifier"}


@dataclass(frozen=True)
class FittedEstimator(Fitted):
    estimator: Any
    scaler: Scaler | None
    classes: Classes
    threads: int = 1

    def _call(self, method: str, x: np.ndarray) -> np.ndarray:
        with limit_threads(self.threads):
            return np.asarray(getattr(self.estimator, method)(_input(self.scaler, x)))

    def predict(self, x: np.ndarray) -> np.ndarray:
        if len(self.classes) == 1 or not len(x):
            return np.full(len(x), self.classes.seen[0])
        return self.classes.seen[self._call("predict", x).astype(int).ravel()]

    def scores(self, x: np.ndarray) -> np.ndarray:
        scores = self.classes.widen(self._confidence(x))
        # The estimator's own verdict stands, even where it is not its likeliest class (a tuned threshold).
        predicted = self.predict(x)
        overruled = np.flatnonzero((scores.argmax(axis=1) != predicted) | ~scores.any(axis=1))
        scores[overruled, predicted[overruled]] = scores[overruled].max(axis=1) + 1e-9
        return scores / scores.sum(axis=1, keepdims=True)

    def _confidence(self, x: np.ndarray) -> np.ndarray:
        if len(self.classes) > 1 and len(x):
            if hasattr(self.estimator, "predict_proba"):
                return self._call("predict_proba", x)
            if hasattr(self.estimator, "decision_function"):
                margins = self._call("decision_function", x)
                margins = np.column_stack([np.zeros(len(x)), margins]) if margins.ndim == 1 else margins
                if margins.shape[1] == len(self.classes):
                    return softmax(margins)
        return np.zeros((len(x), len(self.classes)))


def _input(scaler: Scaler | None, x: np.ndarray) -> np.ndarray:
    """Always a copy: some estimators write to their input, and workers share it read-only."""
    return scaler(x) if scaler else np.array(x)


def _label(value: Any) -> str:
    """A short name for an object, free of memory addresses."""
    text = getattr(value, "__name__", None) or repr(value)
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())


class Estimator(Model):
    """Search a scikit-learn classifier: `Estimator(SVC(), {"C": Float(0.1, 100, log=True)})`.

    Keys are the names that `set_params` takes. With `scale`, columns are standardised and missing cells
    filled from each fit's training rows. A `Choice` may hold any objects; trials record their names.
    """

    def __init__(
        self, estimator: Any, space: Mapping[str, Domain], *, name: str | None = None, scale: bool = True
    ) -> None:
        _check_classifier(estimator)
        self.estimator, self.scale, self._given_space = estimator, scale, dict(space)
        self.name = name or type(estimator[-1] if hasattr(estimator, "steps") else estimator).__name__
        current = estimator.get_params()
        self._objects: dict[str, dict[str, Any]] = {}  # parameter -> recorded name -> value
        self.domains = {}
        for parameter, domain in space.items():
            if parameter not in current:
                raise unknown(f"{self.name} parameter", parameter, current)
            if not isinstance(domain, Domain):
                raise InputError(f"{self.name}: the space of {parameter} must be a Float, Int or Choice.")
            self.domains[parameter] = self._recordable(parameter, domain)
        self.defaults = {parameter: self._record(parameter, current[parameter]) for parameter in space}
        self.version = fingerprint([estimator, self._objects, scale])
        super().__init__()

    def _record(self, parameter: str, value: Any) -> Any:
        """The value as a trial's record holds it: itself if JSON can, otherwise a name."""
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, bool | int | float | str):
            return value
        objects = self._objects.setdefault(parameter, {})
        for name, known in objects.items():
            if fingerprint(known) == fingerprint(value):
                return name
        name = _label(value) + (f" #{len(objects) + 1}" if _label(value) in objects else "")
        objects[name] = value
        return name

    def _recordable(self, parameter: str, domain: Domain) -> Domain:
        if domain.when:
            when = {
                parent: [self._record(parent, v) for v in values] for parent, values in domain.when.items()
            }
            domain = replace(domain, when=when)
        if isinstance(domain, Choice):
            return replace(domain, values=[self._record(parameter, value) for value in domain.values])
        return domain

    def fixing(self, **fixed: Any) -> "Estimator":
        """A copy with some of the estimator's parameters set, and taken out of the search."""
        copy = Estimator(self.estimator, self._given_space, name=self.name, scale=self.scale)
        copy.check(fixed)
        copy.fixed = {**self.fixed, **fixed}
        return copy

    def check(self, params: Params) -> None:
        known = self.estimator.get_params()
        for parameter in params:
            if parameter not in known:
                raise unknown(f"{self.name} parameter", parameter, known)

    def caution(self, rows: int, columns: int) -> str | None:
        parts = {type(part).__name__ for part in (self.estimator, *self.estimator.get_params().values())}
        return kernel_caution(min(slow), rows) if (slow := parts & _KERNEL_MACHINES) else None

    def validate(self, prepared: Fold, params: Params) -> Validation:
        return Validation(self.fit(prepared, params).predict(prepared.x[prepared.valid]))

    def fit(self, fold: Fold, params: Params) -> FittedEstimator:
        from sklearn.base import clone

        values = {
            name: clone(self._objects.get(name, {}).get(value, value), safe=False)
            for name, value in params.items()
        }
        estimator = clone(self.estimator).set_params(**values)
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] == "n_jobs":
                estimator.set_params(**{name: fold.threads})
            elif name.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{name: fold.seed})

        classes, labels = Classes.of(fold)
        train = fold.x[fold.train]
        scaler = Scaler.fit(train) if self.scale else None
        if len(classes) > 1:
            # A search would repeat each warning for every candidate and fold.
            with limit_threads(fold.threads), warnings.catch_warnings(record=True) as raised:
                estimator.fit(_input(scaler, train), labels)
            for warning in raised:
                log.debug("%s: %s", self.name, warning.message)
        return FittedEstimator(estimator, scaler, classes, fold.threads)


def _check_classifier(estimator: Any) -> None:
    if isinstance(estimator, type):
        raise InputError(f"Estimator needs an instance: write {estimator.__name__}(), with the brackets.")
    if not all(hasattr(estimator, method) for method in ("fit", "predict", "get_params", "__sklearn_tags__")):
        raise InputError(
            f"{type(estimator).__name__} is not a scikit-learn classifier: it needs fit and predict, "
            "and to inherit from ClassifierMixin and BaseEstimator."
        )
    if estimator.__sklearn_tags__().estimator_type not in ("classifier", None):
        raise InputError(f"{type(estimator).__name__} does not predict classes: pass a classifier.")
