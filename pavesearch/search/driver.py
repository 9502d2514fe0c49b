"""An optimizer joined to a typed space: parameters out, scores in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pavesearch.errors import InputError
from pavesearch.search.optimizers.auto import Auto, Hints
from pavesearch.search.optimizers.baselines import Defaults
from pavesearch.search.registry import Searcher, create_optimizer
from pavesearch.search.space import Array, Domain, Space


class Search:
    """Proposes whole generations of parameters. A higher score is better, and NaN marks a failure.

    while candidates := search.ask():
        search.tell([score(params) for params in candidates])
    """

    def __init__(
        self,
        searcher: Searcher,
        space: Mapping[str, Domain],
        *,
        budget: int,
        seed: int,
        hints: Hints | None = None,
    ) -> None:
        self.space = space if isinstance(space, Space) else Space(space)
        self._optimizer = create_optimizer(
            searcher,
            lower=self.space.lower,
            upper=self.space.upper,
            space=self.space,
            budget=budget,
            seed=seed,
        )
        if hints and isinstance(self._optimizer, Auto):
            self._optimizer.hints = hints
        self.settings: dict[str, Any] = self._optimizer.settings
        size = self.space.size
        self.planned: int = 1 if size == 1 else self._optimizer.budget
        self._size = size if size and size <= self.planned else None  # set if the space can be used up
        self._seen: set[str] = set()
        self._waiting = 0

    def ask(self) -> list[dict[str, Any]]:
        """The next generation; empty when the budget or the space is used up."""
        if self._waiting:
            raise RuntimeError("ask() was called twice: tell() the last generation's scores first.")
        if len(self._seen) == self._size:
            return []
        candidates = self._next_generation()
        if self._size:
            for index, params in enumerate(candidates):
                self._seen.add(repr(params))
                if len(self._seen) == self._size:
                    del candidates[index + 1 :]
                    break
        self._waiting = len(candidates)
        return candidates

    def _next_generation(self) -> list[dict[str, Any]]:
        if isinstance(self._optimizer, Defaults):
            return [{} for _ in self._optimizer.ask()]
        only_point = self.space.lower[None]
        return self.space.decode(only_point if self._size == 1 else self._optimizer.ask())

    def tell(self, scores: Sequence[float] | Array) -> None:
        """The scores of the generation asked last, in its order."""
        if not self._waiting:
            raise RuntimeError("tell() needs a generation: call ask() first.")
        if len(scores) != self._waiting:
            raise InputError(f"Expected {self._waiting} scores, one per candidate, got {len(scores)}.")
        if len(self._seen) != self._size:
            self._optimizer.tell(-np.asarray(scores, dtype=float))
        self._waiting = 0
