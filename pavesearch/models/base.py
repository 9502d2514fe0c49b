"""What every model family provides: a space, and how to fit and check one candidate."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from pavesearch.fingerprint import fingerprint
from pavesearch.plugins import format_spec, unknown
from pavesearch.search.optimizers.auto import UNKNOWN_COST
from pavesearch.search.space import Domain

Params = Mapping[str, Any]
Curves = dict[str, list[float]]


@dataclass(frozen=True)
class Fold:
    """One fit: which rows teach and which are checked.

    `x` and `y` cover the whole dataset and are read-only. A label that this fit must not know is -1.
    """

    x: np.ndarray
    y: np.ndarray
    train: np.ndarray  # row numbers; oversampling repeats some
    valid: np.ndarray  # row numbers; empty for a final fit. They may be watched, never learnt from.
    classes: int
    seed: int
    groups: np.ndarray | None = None  # per row, for a model that holds rows back to stop early
    threads: int = 1
    device: str = "cpu"
    gpu_share: float = 1.0  # the part of the device's memory that this fit may count on
    x_key: str = ""  # names the contents of `x`, so that a copy on the device can outlive the fit


@dataclass(frozen=True)
class Validation:
    """What one candidate made of a fold's validation rows."""

    predicted: np.ndarray
    size: int = 0
    curves: Curves = field(default_factory=dict)


class Fitted(ABC):
    """A trained candidate."""

    size: int = 0  # stored numbers: weights, tree nodes or support vector entries

    @abstractmethod
    def scores(self, x: np.ndarray) -> np.ndarray:
        """A (rows, classes) array whose rows sum to 1. The largest entry is the prediction."""

    def curves(self) -> Curves:
        """How training went, one value per epoch or generation under each name."""
        return {}

    def embed(self, x: np.ndarray) -> np.ndarray:
        """Learnt features for a later stage. Only models with `embeds` have them."""
        raise NotImplementedError


def rows_of(names: Sequence[str], *rows: Sequence[Any]) -> tuple[Params, ...]:
    """Candidates, written as a table."""
    return tuple(dict(zip(names, row, strict=True)) for row in rows)


class Model(ABC):
    """A family of classifiers. Keyword settings fix parameters, which takes them out of the search.

    Creating one must stay cheap: the driver does it, so heavy libraries are imported where they fit.
    """

    name: str
    defaults: Params  # every parameter, searched or not
    domains: Mapping[str, Domain]  # the searched ones
    version: str = "1"  # changes whenever the same parameters would score differently
    starts: Sequence[Params] = ()  # a few good candidates, cheap first, that `auto` tries before any other

    images: ClassVar[str | None] = None  # the pixel feature set that it reads, if it reads no table
    engine: ClassVar[Literal["batch", "tune"]] = "batch"
    gpus: ClassVar[float] = 0.0  # per trial, where the cluster has GPUs
    lanes: ClassVar[int] = 1  # how many candidates may train at once in that part of a GPU
    single_split: ClassVar[bool] = False  # too costly to cross-validate
    embeds: ClassVar[bool] = False

    def __init__(self, **fixed: Any) -> None:
        for parameter in fixed:
            if parameter not in self.defaults:
                raise unknown(f"{self.name} parameter", parameter, self.defaults)
        self.fixed = fixed
        if not type(self).__module__.startswith("pavesearch."):
            self.version = fingerprint([self.version, type(self)])
        self.check({**self.defaults, **fixed})

    @property
    def spec(self) -> str:
        return format_spec(self.name, self.fixed)

    def space(self) -> dict[str, Domain]:
        return {name: domain for name, domain in self.domains.items() if name not in self.fixed}

    def complete(self, candidate: Params) -> dict[str, Any]:
        """All parameters of a candidate, as `fit` and `validate` take them."""
        return {**self.defaults, **self.fixed, **candidate}

    def check(self, params: Params) -> None:  # noqa: B027 - optional
        """Raise `InputError` for a value that could never be fitted."""

    def caution(self, rows: int, columns: int) -> str | None:
        """A sentence for the user if data of this size will make them wait unduly."""
        return None

    def cost(self, params: Params) -> float:
        """The rough work of one fit, above 0; a typical SVM's is 1. `auto` favours the cheap."""
        return UNKNOWN_COST

    def for_workers(self) -> "Model":
        """Called once in the driver: fetch what workers cannot, such as a weights file."""
        return self

    def preload(self) -> None:  # noqa: B027 - optional
        """Called once in each worker: load libraries, so that their time is charged to no trial."""

    def prepare(self, fold: Fold) -> Any:
        """Compute what all candidates share on this fold.

        Workers keep the result within a memory bound, and charge it by its `nbytes` if it has one.
        """
        return fold

    def validate(self, prepared: Any, params: Params) -> Validation:
        """Fit one candidate on a prepared fold. It must predict as `fit` would."""
        fitted = self.fit(prepared, params)
        scores = fitted.scores(prepared.x[prepared.valid])
        if not np.isfinite(scores).all():
            raise ValueError("the model's scores hold NaN or infinity")
        return Validation(scores.argmax(axis=1), fitted.size, fitted.curves())

    @abstractmethod
    def fit(self, fold: Fold, params: Params) -> Fitted:
        """Train on `fold.train`."""
