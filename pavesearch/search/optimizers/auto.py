"""The searcher for whoever only wants the best model: good starts, then cheap steps and a sampler."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pavesearch.search.optimizer import setting
from pavesearch.search.optimizers.cma import CMAES
from pavesearch.search.optimizers.tpe import TPE
from pavesearch.search.space import Array, Choice, Domain, Float, Mask, Number

Params = Mapping[str, Any]

# From this budget on, real parameters go to CMA-ES. Below it, importing `cmaes` can cost more than it saves.
CMAES_BUDGET = 1000
UNKNOWN_COST = 100.0  # a typical SVM's fit costs 1
_POPULATION = 8
_DRAWS = 4  # for each place in a generation; cost decides among them
_TPE_AFTER = 16  # trials
_WORTH_TPE = 50  # a fit's cost; on cheaper ones, TPE's time is better spent on more steps
_ELITE_SHARE, _ELITE_MOST = 0.15, 6
_STEPS = (0.08, 0.6)  # deviations, drawn on a log scale; a parameter's range is 2 wide
_MOST_FLIPPED = 0.3  # of a mask's kept columns, in one step


@dataclass(frozen=True)
class Hints:
    """What a model knows about its own space. Only `auto` uses it."""

    starts: Sequence[Params] = ()
    cost: Callable[[Params], float] = lambda params: UNKNOWN_COST  # modelled, so that timing decides nothing


@dataclass(eq=False)
class Auto(TPE):
    """Tries the starts first. Then come steps from the best trials, and TPE's proposals if fits are dear."""

    tpe_share: float = setting(0.25, 0, 1)  # of a generation
    thrift: float = setting(0.5, 0, 10)  # a step's chance is proportional to cost ** -thrift

    def __post_init__(self) -> None:
        given = self.population
        super().__post_init__()
        self.hints = Hints()
        self._masks = {name: domain for name, domain in self.domains.items() if isinstance(domain, Mask)}
        self._tried: list[dict[str, Any]] = []
        self._standings: list[tuple[float, float]] = []  # value, then cost
        self._seen: set[str] = set()
        self._trials: list[Any] = []  # TPE's part of the generation, which comes first
        self._known_to_tpe = 0
        self._cmaes: CMAES | None = None
        if self.budget >= CMAES_BUDGET and all(isinstance(each, Float) for each in self.domains.values()):
            size = given and max(given, CMAES.least_population)
            self._cmaes = CMAES(self.lower, self.upper, self.budget, self.seed, population=size)
            self.population = self._cmaes.population

    def default_population(self) -> int:
        return min(max(math.isqrt(self.budget), 4), _POPULATION)

    def move(self) -> Array:
        places = min(self.population, self.budget - self.evaluations)
        self._trials, self._evolving = [], False
        chosen = self._fresh(self._starts(), len(self.hints.starts)) if not self._tried else []
        if self._cmaes and not chosen:
            self._evolving = True
            return self._cmaes.move()
        if self.best_value < math.inf:
            chosen += self._from_tpe(round(self.tpe_share * places))
            chosen += self._thrifty(self._steps(_DRAWS * places), places - len(chosen))
        chosen += self._thrifty(self._anywhere(_DRAWS * places), places - len(chosen))
        # Only a space that is nearly used up leaves places to fill with repeats.
        self._generation = chosen + self._anywhere(max(places - len(chosen), 0))
        return self.locate(self._generation)

    def accept(self, positions: Array, values: Array) -> None:
        if self._cmaes and self._evolving:
            self._cmaes.accept(positions, values)
            return
        told = values.tolist()
        # A failure is told as +inf, so that TPE keeps away from it.
        for trial, value in zip(self._trials, told, strict=False):
            self._study.tell(trial, value)
        self._known_to_tpe += len(self._trials)
        self._tried += self._generation
        self._standings += zip(told, map(self.hints.cost, self._generation), strict=True)

    def _fresh(self, candidates: Sequence[dict[str, Any]], places: int) -> list[dict[str, Any]]:
        """The first of `candidates` that were never proposed."""
        chosen: list[dict[str, Any]] = []
        for params in candidates:
            if len(chosen) < places and (key := repr(params)) not in self._seen:
                self._seen.add(key)
                chosen.append(params)
        return chosen

    def _thrifty(self, candidates: Sequence[dict[str, Any]], places: int) -> list[dict[str, Any]]:
        """A draw without replacement that favours the cheap."""
        if places <= 0:
            return []
        costs = np.array([self.hints.cost(params) for params in candidates])
        order = np.argsort(self.thrift * np.log(costs) - self.rng.gumbel(size=len(costs)))
        return self._fresh([candidates[index] for index in order], places)

    def _random_positions(self, n: int) -> Array:
        lower, upper = self.domains.lower, self.domains.upper
        return lower + (upper - lower) * self.rng.random((n, len(lower)))

    def _anywhere(self, n: int) -> list[dict[str, Any]]:
        return self.domains.decode(self._random_positions(n))

    def _starts(self) -> list[dict[str, Any]]:
        """The hints, moved into this space. What they leave open is mid-range, or a random mask."""
        usable = [
            {
                name: min(max(start[name], domain.low), domain.high)
                if isinstance(domain, Number)
                else start[name]
                for name, domain in self.domains.items()
                if name in start and _is_of_kind(start[name], domain)
            }
            for start in self.hints.starts
        ]
        positions, random = self.domains.encode(usable), self._random_positions(len(usable))
        for name in self._masks:
            positions[:, self.domains.blocks[name]] = random[:, self.domains.blocks[name]]
        return self.domains.decode(positions)

    def _steps(self, n: int) -> list[dict[str, Any]]:
        """Neighbours of the best trials, at many distances."""
        count = min(math.ceil(_ELITE_SHARE * len(self._tried)), _ELITE_MOST)
        elite = sorted(range(len(self._tried)), key=self._standings.__getitem__)[:count]
        ranks = (count * self.rng.random(n) ** 2).astype(int)
        parents = self.domains.encode([self._tried[index] for index in elite])[ranks]
        reach = np.exp(self.rng.uniform(math.log(_STEPS[0]), math.log(_STEPS[1]), (n, 1)))
        positions = parents + reach * self.rng.standard_normal(parents.shape)
        for name, domain in self.domains.items():
            block = self.domains.blocks[name]
            if isinstance(domain, Mask):
                positions[:, block] = self._flipped(parents[:, block] > 0.5)
            elif isinstance(domain, Choice):  # its values have no order
                redrawn = self.rng.random((n, 1)) < reach / 2
                positions[:, block] = np.where(redrawn, self.rng.uniform(-1, 1, (n, 1)), parents[:, block])
        return self.domains.decode(positions)

    def _flipped(self, bits: np.ndarray) -> Array:
        """About as many columns join as leave, so that a small mask of many columns can stay small."""
        kept = bits.sum(axis=1, keepdims=True)
        flips = np.maximum(_MOST_FLIPPED * kept, 1) ** self.rng.random(kept.shape) * 0.7
        chance = flips / np.where(bits, kept, np.maximum(bits.shape[1] - kept, 1))
        changed = bits ^ (self.rng.random(bits.shape) < chance)
        return 0.6 * changed + 0.4 * self.rng.random(bits.shape)  # under a cap, chance decides who stays

    def _from_tpe(self, n: int) -> list[dict[str, Any]]:
        """TPE sets numbers and choices. Its time grows with a mask's columns, so masks come from steps."""
        if not n or len(self._tried) < _TPE_AFTER or len(self._masks) == len(self.domains):
            return []
        if min(self._standings)[1] < _WORTH_TPE and not self.domains.parents:
            return []
        self._update_tpe()
        self._trials = [self._study.ask() for _ in range(n)]
        positions = self.domains.encode(self._steps(n)) if self._masks else np.zeros((n, self.dimensions))
        for trial, position in zip(self._trials, positions, strict=True):
            choices: dict[str, Any] = {}
            for name, domain in self.domains.items():
                if name in self._masks or not self.domains.is_active(name, choices):
                    continue
                if isinstance(domain, Choice):
                    choices[name] = domain.values[trial.suggest_categorical(name, range(domain.count))]
                    position[self.domains.blocks[name]] = domain.encode([choices[name]])[0]
                else:
                    position[self.domains.blocks[name]] = trial.suggest_float(name, -1, 1)
        proposed = self.domains.decode(positions)
        self._seen.update(map(repr, proposed))
        return proposed

    def _update_tpe(self) -> None:
        """Tell TPE of the trials that it did not propose."""
        from optuna.distributions import CategoricalDistribution, FloatDistribution
        from optuna.trial import create_trial

        news = self._tried[self._known_to_tpe :]
        standings, self._known_to_tpe = self._standings[self._known_to_tpe :], len(self._tried)
        for params, position, (value, _) in zip(news, self.domains.encode(news), standings, strict=True):
            values: dict[str, Any] = {}
            distributions: dict[str, Any] = {}
            for name in (name for name in params if name not in self._masks):
                domain, coordinate = self.domains[name], float(position[self.domains.blocks[name]][0])
                if isinstance(domain, Choice):
                    values[name] = int((coordinate + 1) / 2 * domain.count)
                    distributions[name] = CategoricalDistribution(range(domain.count))
                else:
                    values[name] = min(max(coordinate, -1), 1)
                    distributions[name] = FloatDistribution(-1, 1)
            self._study.add_trial(create_trial(params=values, distributions=distributions, value=value))


def _is_of_kind(value: Any, domain: Domain) -> bool:
    if isinstance(domain, Choice):
        return repr(value) in map(repr, domain.values)
    return isinstance(domain, Number) and isinstance(value, Real)
