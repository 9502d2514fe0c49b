"""SSA, WOA and AHEO as Ray Tune searchers, for any Tuner and any trainable."""

import logging
import math
import pickle
import secrets
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import NormalDist
from typing import Any, ClassVar

from ray.tune import ExperimentAnalysis
from ray.tune.experiment import Trial
from ray.tune.impl.placeholder import _FunctionResolver
from ray.tune.result import DEFAULT_METRIC, TRAINING_ITERATION
from ray.tune.search import ConcurrencyLimiter, Searcher, sample
from ray.tune.utils import flatten_dict

from pavesearch.errors import InputError
from pavesearch.plugins import format_spec
from pavesearch.search import Choice, Domain, Float, Int, Search
from pavesearch.search.space import whole_number

logger = logging.getLogger(__name__)

_STOPPED = -1e300  # scores from here down rank stopped trials: below finished ones, above failures
_NO_SPACE = "There is nothing to search: give the Tuner a param_space with Tune domains."
_NORMAL_TAIL = 0.001  # `randn` is unbounded, so this share of each tail is left out


@dataclass(frozen=True)
class _Outcome:
    score: float  # higher is better; NaN for a failure
    steps: float = 0
    ended_itself: bool = True


@dataclass
class _Progress:
    """All that changes during a search: the optimizer and its current generation."""

    search: Search
    candidates: list[dict[str, Any]] = field(default_factory=list)
    unissued: list[int] = field(default_factory=list)
    running: dict[str, int] = field(default_factory=dict)
    outcomes: dict[int, _Outcome] = field(default_factory=dict)
    allowed_steps: dict[str, float] = field(default_factory=dict)  # the last that each trial went on from
    most_steps: float = 0

    def advance(self) -> None:
        """Once every trial of the generation is in, report them in candidate order and fetch the next."""
        if len(self.outcomes) < len(self.candidates):
            return
        if self.candidates:
            self.search.tell(self._scores())
        self.candidates, self.outcomes = self.search.ask(), {}
        self.unissued = list(range(len(self.candidates)))

    def _scores(self) -> list[float]:
        outcomes = [self.outcomes[index] for index in range(len(self.candidates))]
        scored = [outcome for outcome in outcomes if not math.isnan(outcome.score)]
        self.most_steps = max([self.most_steps, *(outcome.steps for outcome in scored)])
        stopped = [each for each in scored if not each.ended_itself and each.steps < self.most_steps]
        stopped.sort(key=lambda each: (each.steps, each.score), reverse=True)
        return [_STOPPED * (1 + stopped.index(each)) if each in stopped else each.score for each in outcomes]


class SwarmSearch(Searcher):
    """Runs one generation of trials in parallel, then moves the swarm.

    Args:
        population: Trials per generation. By default it suits the budget.
        budget: Trials in all, which is also the horizon of the schedule. By default `num_samples`.
        seed: Decides every suggestion, in whatever order trials finish. By default a fresh one.
        metric, mode: As in `TuneConfig`, which may give them instead.
        time_attr: The result that counts a trial's steps. None ranks stopped trials by their metric alone.
        settings: The optimizer's own, such as AHEO's `jump`.
    """

    optimizer: ClassVar[str]

    def __init__(
        self,
        population: int | None = None,
        *,
        budget: int | None = None,
        seed: int | None = None,
        metric: str | None = None,
        mode: str | None = None,
        time_attr: str | None = TRAINING_ITERATION,
        **settings: Any,
    ) -> None:
        super().__init__(metric=metric, mode=mode)
        self.seed = secrets.randbits(31) if seed is None else seed
        self._budget, self._time_attr = budget, time_attr
        self._max_concurrent = math.inf
        if population is not None:
            population = whole_number("population", population, least=1)
        self._spec = format_spec(self.optimizer, {"population": population, **settings})
        # Refuses bad settings now, not inside Tuner.fit().
        Search(self._spec, {}, budget=1 if budget is None else budget, seed=self.seed)
        self._progress: _Progress | None = None
        self.searcher = _TuneHooks(self._catch_up)

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        self._mode = mode or self._mode
        self._metric = metric or self._metric or DEFAULT_METRIC
        if self._mode not in ("min", "max"):
            raise InputError('Give the searcher or TuneConfig a metric, and mode="min" or "max".')
        budget = self._budget or spec.get("num_samples")
        if budget in (None, -1, sys.maxsize):
            raise InputError("The schedule needs a horizon: set num_samples, or give the searcher budget=.")
        self._space = _TuneSpace(config)
        if not self._space.domains:
            raise InputError(_NO_SPACE)
        self._goals = spec["stop"] if isinstance(spec.get("stop"), Mapping) else {}
        self._progress = _Progress(Search(self._spec, self._space.domains, budget=budget, seed=self.seed))
        return True

    def set_max_concurrency(self, max_concurrent: int) -> bool:
        # Tune's limiter would keep its own list of running trials, which a restore can leave stale.
        self._max_concurrent = max_concurrent
        return True

    def suggest(self, trial_id: str) -> Any:
        if (progress := self._progress) is None:
            raise InputError(_NO_SPACE)
        progress.advance()
        if not progress.unissued or len(progress.running) >= self._max_concurrent:
            return None if progress.running else Searcher.FINISHED
        index = progress.running[trial_id] = progress.unissued.pop(0)
        return self._space.config(progress.candidates[index])

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if self._progress and self._time_attr and trial_id in self._progress.running:
            self._progress.allowed_steps[trial_id] = result.get(self._time_attr, 0)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        # Tune may report a trial twice, or under an id that it made up when restarting it.
        if self._progress is None or trial_id not in self._progress.running:
            return
        allowed = self._progress.allowed_steps.pop(trial_id, None)
        outcome = _Outcome(math.nan) if error or not result else self._outcome(result, allowed)
        self._progress.outcomes[self._progress.running.pop(trial_id)] = outcome

    def _outcome(self, result: dict[str, Any], last_step_allowed: float | None) -> _Outcome:
        try:
            value = float(result[self.metric])
        except (KeyError, TypeError, ValueError):
            logger.warning("A trial ended without a number for %r, and counts as failed.", self.metric)
            return _Outcome(math.nan)
        reached_goal = any(result.get(key, -math.inf) >= goal for key, goal in self._goals.items())
        steps = result.get(self._time_attr, 0) if self._time_attr else 0
        # A stop arrives as an ordinary completion, but Tune withholds the result that it stops a trial on.
        ended_itself = steps == last_step_allowed or reached_goal
        return _Outcome(value if self.mode == "max" else -value, steps, ended_itself)

    def _catch_up(self, folder: str) -> None:
        """Settle trials that Tune's restored table lacks or has ended; waiting for them would never end."""
        assert self._progress is not None
        if not self._progress.running:
            return
        trials = {trial.trial_id: trial for trial in ExperimentAnalysis(folder).trials}
        for trial_id in list(self._progress.running):
            if (trial := trials.get(trial_id)) is None:
                self._progress.unissued.append(self._progress.running.pop(trial_id))
            elif trial.status in (Trial.TERMINATED, Trial.ERROR):
                result = flatten_dict(trial.last_result)
                self.on_trial_complete(trial_id, result, error=trial.status == Trial.ERROR)

    def get_state(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "searcher"}

    def set_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_bytes(pickle.dumps(self.get_state()))

    def restore(self, checkpoint_path: str) -> None:
        """Tune's checkpoints are pickles: restore only those that you trust."""
        self.set_state(pickle.loads(Path(checkpoint_path).read_bytes()))


class SSASearch(SwarmSearch):
    """The salp swarm algorithm."""

    optimizer = "ssa"


class WOASearch(SwarmSearch):
    """The whale optimization algorithm."""

    optimizer = "woa"


class AHEOSearch(SwarmSearch):
    """The advanced human evolutionary optimizer. Its first generation is twice the population."""

    optimizer = "aheo"


class _TuneHooks(ConcurrencyLimiter):
    """The end of the chain of `.searcher` attributes that Tune follows. It limits and suggests nothing.

    Tune starts trials one at a time unless it finds a limiter in that chain. A searcher that was itself the
    limiter would make Tune refuse `max_concurrent_trials`. Tune saves the links before the last through
    `get_state`, and hands the last one the experiment's folder when it restores.
    """

    def __init__(self, on_restore: Callable[[str], None]) -> None:
        self.max_concurrent = 200  # pending trials, as for Tune's own default search
        self._on_restore = on_restore

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "default") -> None:
        """The state is in the link before this one."""

    def restore_from_dir(self, checkpoint_dir: str) -> None:
        self._on_restore(checkpoint_dir)


class _TuneSpace:
    """A `param_space` as our domains, named by their paths, and the way back to a trial's config."""

    def __init__(self, param_space: dict[str, Any]) -> None:
        self.domains: dict[str, Domain] = {}
        self._converters: dict[str, Callable[[Any], Any] | None] = {}
        self._template = {}
        for key, value in param_space.items():
            known = len(self.domains)
            _map_domains({key: value}, "", self._add)
            if len(self.domains) > known:
                self._template[key] = value

    def _add(self, name: str, domain: sample.Domain) -> None:
        if name in self.domains:
            raise InputError(f"Two parameters have the path {name!r}. Take the '/' out of the key.")
        self.domains[name], self._converters[name] = _translate(name, domain)

    def config(self, params: dict[str, Any]) -> dict[str, Any]:
        def value(name: str, _: sample.Domain) -> Any:
            convert = self._converters[name]
            return convert(params[name]) if convert else params[name]

        return _map_domains(self._template, "", value)


def _map_domains(node: Any, path: str, replace: Callable[[str, sample.Domain], Any]) -> Any:
    """A copy of nested dictionaries, lists and tuples with each domain replaced."""
    name = path.removeprefix("/")
    placeholder = type(node) is tuple and len(node) == 2 and isinstance(node[0], str) and node[0]
    if isinstance(node, sample.Function) or placeholder == _FunctionResolver.TOKEN:
        raise InputError(f"{name}: sample_from cannot be searched. Compute the value inside the trainable.")
    if isinstance(node, sample.Domain):
        return replace(name, node)
    if isinstance(node, dict):
        if "grid_search" in node:
            raise InputError(f"{name}: grid_search cannot be searched by a swarm. Use tune.choice.")
        return {key: _map_domains(value, f"{path}/{key}", replace) for key, value in node.items()}
    if type(node) in (list, tuple):
        return type(node)(_map_domains(value, f"{path}/{i}", replace) for i, value in enumerate(node))
    return node


def _translate(name: str, domain: Any) -> tuple[Domain, Callable[[Any], Any] | None]:
    """Our domain with the same values as Tune's, and the conversion that its values still need."""
    if isinstance(domain, sample.Categorical):
        _map_domains(list(domain.categories), name, _refuse_nested)
        return Choice(range(len(domain.categories))), list(domain.categories).__getitem__
    sampler: Any = domain.get_sampler()
    q = None
    if isinstance(sampler, sample.Quantized):
        sampler, q = sampler.sampler, sampler.q
    if isinstance(sampler, sample.Normal):
        return Float(_NORMAL_TAIL, 1 - _NORMAL_TAIL), partial(_normal, sampler.mean, sampler.sd, q)
    if not isinstance(sampler, sample.Uniform | sample.LogUniform):
        raise InputError(
            f"{name}: {type(sampler).__name__} sampling is not supported. Use Tune's own domains."
        )
    log = isinstance(sampler, sample.LogUniform)
    if isinstance(domain, sample.Integer):
        step = int(q or 1)
        # Tune's upper bound is excluded, except with a step above 1.
        high = domain.upper - 1 if step == 1 else domain.upper
        return Int(math.ceil(domain.lower / step) * step, int(high), log, step), None
    low = domain.lower if q is None else _tidy(math.ceil(domain.lower / q - 1e-9) * q)
    return Float(low, domain.upper, log, q), None


def _refuse_nested(name: str, _: sample.Domain) -> None:
    raise InputError(f"{name}: a domain inside tune.choice cannot be searched. Give it a key of its own.")


def _normal(mean: float, sd: float, q: float | None, quantile: float) -> float:
    value = mean + sd * NormalDist().inv_cdf(quantile)
    return value if q is None else _tidy(round(value / q) * q)


def _tidy(multiple: float) -> float:
    return float(f"{multiple:.15g}")
