"""Optuna's tree-structured Parzen estimator behind our ask and tell."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pavesearch.search.optimizers.typed import TypedOptimizer
from pavesearch.search.space import Array, Choice, Domain, Int, Mask, Number

if TYPE_CHECKING:
    import optuna


@dataclass(eq=False)
class TPE(TypedOptimizer):
    """Multivariate TPE with a constant liar, on each parameter's own type and scale.

    `population` trials are asked together, however many workers there are, so the seed decides the search.
    """

    def default_population(self) -> int:
        return min(super().default_population(), 5)

    @cached_property
    def _study(self) -> "optuna.Study":
        import optuna

        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
                sampler = optuna.samplers.TPESampler(seed=self.seed % 2**32, group=bool(self.domains.parents))
            return optuna.create_study(sampler=sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)

    def move(self) -> Array:
        self._trials = [
            self._study.ask() for _ in range(min(self.population, self.budget - self.evaluations))
        ]
        return self.locate([self._suggest(trial) for trial in self._trials])

    def accept(self, positions: Array, values: Array) -> None:
        # A failure is told as +inf: TPE ignores FAIL trials and would return to where they crashed.
        for trial, value in zip(self._trials, values.tolist(), strict=True):
            self._study.tell(trial, value)

    def _suggest(self, trial: "optuna.Trial") -> dict[str, Any]:
        params: dict[str, Any] = {}
        for name, domain in self.domains.items():
            if self.domains.is_active(name, params):
                params[name] = _suggest(trial, name, domain)
        return params


def _suggest(trial: "optuna.Trial", name: str, domain: Domain) -> Any:
    if isinstance(domain, Choice):
        return domain.values[trial.suggest_categorical(name, range(domain.count))]
    if isinstance(domain, Mask):
        columns = [f"{name}[{index}]" for index in range(domain.size)]
        if domain.most == domain.size:
            row: list[float] = [trial.suggest_categorical(column, (0, 1)) for column in columns]
        else:  # a cap keeps the highest coordinates, so TPE has to learn an order
            row = [trial.suggest_float(column, 0, 1) for column in columns]
        return domain.decode(np.array([row]))[0]
    assert isinstance(domain, Number)
    if isinstance(domain, Int) and domain.step == 1:
        return trial.suggest_int(name, domain.low, domain.high, log=domain.log)
    if domain.step and domain.count and not domain.log:
        return domain.low + domain.step * trial.suggest_int(name, 0, domain.count - 1)
    # Optuna has no steps on a log scale; decoding applies them.
    return trial.suggest_float(name, domain.low, domain.high, log=domain.log)
