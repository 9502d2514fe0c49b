"""The `tune` engine: each unit is a Ray Tune trial, for GPU fits and long ones.

Small networks cannot fill a GPU, so several of them that are waiting become one trial.

`Tuner.fit` blocks, so it runs in a thread, fed by a searcher that hands out the study's waiting units.
It ends when none is waiting, which frees its actors; a later unit starts another.
"""

import asyncio
import functools
import math
import os
import tempfile
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any
from unittest import mock

import ray
from ray import tune
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from pavesearch.cluster.resources import Resources
from pavesearch.cluster.trainable import Parcel, UnitTrainable
from pavesearch.cluster.units import Engine, Unit, abandon, pack
from pavesearch.cluster.worker import Unloadable, describe
from pavesearch.errors import StudyError

# How long idle actors wait for the next generation.
LINGER_SECONDS = 1.0

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner even when it is told to be quiet
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the journal is what resumes a study
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the searcher sets the limit, and varies it with the share
    "TUNE_WARN_THRESHOLD_S": "1000000",
}


class TuneEngine(Engine):
    def __init__(self, allowed: Callable[[], Resources], others_wait: Callable[[], bool]) -> None:
        super().__init__()
        self.allowed, self.others_wait = allowed, others_wait
        self.changed = threading.Condition()
        self.closing = False
        self.queues: defaultdict[Resources, deque[Unit]] = defaultdict(deque)
        self._arriving: list[Unit] = []
        self._searcher: UnitSearcher | None = None
        self._serving: asyncio.Task[None] | None = None

    def submit(self, unit: Unit) -> None:
        # Tune's thread sees a generation all at once, or its first unit would go alone.
        if not self._arriving:
            asyncio.get_running_loop().call_soon(self._enqueue)
        self._arriving.append(unit)

    def _enqueue(self) -> None:
        with self.changed:
            for unit in self._arriving:
                self.queues[unit.job.needs].append(unit)
            self.changed.notify()
        self._arriving.clear()
        if not self._serving or self._serving.done():
            self._serving = asyncio.create_task(self._serve())

    def holding(self) -> Resources:
        return self._searcher.needs * len(self._searcher.live) if self._searcher else Resources()

    def demand(self) -> Resources:
        return sum((needs * len(queue) for needs, queue in self.queues.items()), self.holding())

    async def close(self) -> None:
        with self.changed:
            self.closing = True
            self.changed.notify()
        if self._serving:
            await self._serving

    async def _serve(self) -> None:
        # Tune reuses an actor only for the same resources, so each kind of need has its turn.
        while not self.closing and (needs := next((n for n, queue in self.queues.items() if queue), None)):
            self._searcher = searcher = UnitSearcher(self, needs, asyncio.get_running_loop())
            try:
                await asyncio.to_thread(_fit, searcher)
            except Exception as error:
                stranded = [unit for units, _ in searcher.live.values() for unit in units]
                stranded += self.queues.pop(needs)
                abandon(stranded, StudyError(f"Ray Tune stopped: {describe(error)}"))
            self._searcher = None


class UnitSearcher(Searcher):
    """Suggests the units that the study's optimizers have proposed. Runs in Tune's thread."""

    def __init__(self, engine: TuneEngine, needs: Resources, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        self.needs = needs
        self.live: dict[str, tuple[list[Unit], Parcel]] = {}
        self.began: dict[str, float] = {}
        self.actors_killed = False
        self._engine, self._loop, self._queue = engine, loop, engine.queues[needs]

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles its searcher, but this one is never restored

    def save(self, checkpoint_path: str) -> None:
        """The journal holds all that matters."""

    def free_slots(self) -> int:
        return max(1, self._engine.allowed().slots_for(self.needs)) - len(self.live)

    def spare_actors(self) -> int:
        """How many idle actors are worth keeping for the next generation."""
        return 0 if self._engine.others_wait() and not self._queue else max(0, self.free_slots())

    def is_closing(self) -> bool:
        return self._engine.closing

    def suggest(self, trial_id: str) -> Any:
        with self._engine.changed:
            # With nothing live, None would send Tune to sleep for a second at a time. So wait here.
            if not self.live:
                self._engine.changed.wait_for(lambda: self._queue or self.is_closing(), LINGER_SECONDS)
            if self.is_closing() or not (self.live or self._queue):
                return Searcher.FINISHED
            if not self._queue or self.free_slots() <= 0:
                return None
            units, parcel = self.live[trial_id] = (self._take(), Parcel())
        parcel.content = pack(units, together=len(units) > 1)
        return {"batch": parcel}

    def _take(self) -> list[Unit]:
        # One full trial is quickest on one card. Ray reaches further cards only once the first is booked.
        trials = self.free_slots() if self._engine.allowed().gpus > 1 else 1
        most = math.ceil(len(self._queue) / trials)
        units = [self._queue.popleft()]
        while len(units) < most and len(units) < min(map(_lanes, [*units, self._queue[0]])):
            units.append(self._queue.popleft())
        return units

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        if trial_id not in self.live:
            return
        units, sent = self.live.pop(trial_id)
        sent.take()
        elapsed = time.monotonic() - self.began.pop(trial_id, time.monotonic())
        answer = result["answer"].take() if result else None
        if answer is None:
            self._loop.call_soon_threadsafe(self._engine.crashed, units, elapsed)
        elif isinstance(answer, Unloadable):
            self._loop.call_soon_threadsafe(self._engine.set_back, units, answer)
        else:
            self._loop.call_soon_threadsafe(self._engine.settle, units, answer)


def _lanes(unit: Unit) -> int:
    return 1 if unit.alone else unit.job.lanes


class _KeepWorkers(FIFOScheduler):
    """Keeps every actor across a generation barrier, where Tune would keep one and restart the rest.

    Tune has no setting for this, so it reaches into the controller. A test counts workers per generation.
    """

    def __init__(self, searcher: UnitSearcher, resources: tune.PlacementGroupFactory) -> None:
        super().__init__()
        self._units, self._resources = searcher, resources
        self._controller: TuneController | None = None
        self._reserved = 0

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def _reserve(self, actors: int) -> None:
        assert self._controller
        self._controller._actor_cache.increase_max(self._resources, actors - self._reserved)
        self._reserved = actors

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        if not self._controller:
            self._controller = controller = tune_controller.trial_executor._tune_controller
            controller._maybe_reuse_cached_actor = functools.partial(self._reuse_unless_starting, controller)

    def _reuse_unless_starting(self, controller: TuneController, trial: Trial) -> bool:
        """Left alone, an idle actor takes a trial whose own actor is starting, and cancels that actor."""
        own = controller._trial_to_actor.get(trial)
        if (
            own
            and trial not in controller._resetting_trials
            and controller._actor_manager.is_actor_started(own)
        ):
            return False
        return TuneController._maybe_reuse_cached_actor(controller, trial)

    def on_trial_complete(self, tune_controller: Any, trial: Trial, result: dict) -> None:
        self._reserve(self._reserved + 1)  # until the next step counts again

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Called at every step. Tune starts all pending trials anyway, so none needs choosing."""
        if not self._controller:
            return
        if self._units.is_closing():
            self._kill_actors(self._controller)
            self._units.actors_killed = True
        self._reserve(self._units.spare_actors())
        for trial in self._controller._running_trials:
            self._units.began.setdefault(trial.trial_id, time.monotonic())

    @staticmethod
    def _kill_actors(controller: TuneController) -> None:
        """Tune would wait for each to finish its trial."""
        for actor, _ in controller._actor_manager._live_actors_to_ray_actors_resources.values():
            ray.kill(actor)


class _UntilClosed(tune.Stopper):
    def __init__(self, searcher: UnitSearcher) -> None:
        self._units = searcher

    def __call__(self, trial_id: str, result: dict) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._units.actors_killed


def _fit(searcher: UnitSearcher) -> None:
    resources = tune.PlacementGroupFactory([{"CPU": searcher.needs.cpus, "GPU": searcher.needs.gpus}])
    with tempfile.TemporaryDirectory() as storage, mock.patch.dict(os.environ, _TUNE_SETTINGS):
        tune.run(
            UnitTrainable,
            name=os.path.basename(storage),  # noqa: PTH119
            resources_per_trial=resources,
            search_alg=searcher,
            scheduler=_KeepWorkers(searcher, resources),
            stop=_UntilClosed(searcher),
            num_samples=-1,
            reuse_actors=True,
            raise_on_failed_trial=False,
            storage_path=storage,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )
