"""Units of work as the driver sees them, and what both engines do with them."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

import ray

from pavesearch.cluster.resources import Resources
from pavesearch.cluster.store import Matrix
from pavesearch.cluster.worker import Batch, Call, Outcome, Unloadable
from pavesearch.errors import StudyError

EngineName = Literal["batch", "tune"]

# A unit that kills its worker this often, with nothing else in the batch, is the cause.
MOST_CRASHES = 3
# Faults of the cluster never count against a unit, but they cannot go on for ever.
MOST_SETBACKS = 20


class Work(Protocol):
    def warm_up(self) -> None:
        """Called once in each worker, before the first unit."""


@dataclass(eq=False)
class Job:
    """An object whose methods run on workers. It is sent once, however many units call it."""

    key: str
    work: Work
    needs: Resources
    engine: EngineName = "batch"
    lanes: int = 1  # how many of its units may share one Tune trial, and its part of a GPU
    pace: float | None = None  # recent seconds per weight; it shapes batches, never results

    @cached_property
    def ref(self) -> ray.ObjectRef:
        return ray.put(self.work)


@dataclass(eq=False, slots=True)
class Unit:
    job: Job
    method: str
    args: tuple[Any, ...]
    matrix: Matrix | None
    time_limit: float
    weight: int = 1  # its size against other units of the job: folds, or images
    outcome: asyncio.Future[Outcome] = field(default_factory=asyncio.Future)
    alone: bool = False  # it was in a batch that crashed
    crashes: int = 0
    setbacks: int = 0


def pack(units: Sequence[Unit], *, together: bool = False) -> Batch:
    refs = {unit.job.key: unit.job.ref for unit in units}
    refs.update({unit.matrix.key: unit.matrix.ref for unit in units if unit.matrix})
    calls = [Call(u.job.key, u.method, u.args, u.matrix.key if u.matrix else "") for u in units]
    needs = units[0].job.needs
    return Batch(calls, refs, int(needs.cpus), needs.gpus, max(unit.time_limit for unit in units), together)


class Engine(ABC):
    """Executes units, and repeats those that were lost. It knows nothing of searches."""

    def __init__(self) -> None:
        self._recoveries: set[asyncio.Task[None]] = set()

    @abstractmethod
    def submit(self, unit: Unit) -> None: ...

    @abstractmethod
    async def close(self) -> None:
        """Drop waiting units and stop running ones."""

    @abstractmethod
    def demand(self) -> Resources:
        """What all its waiting and running units would take."""

    @abstractmethod
    def holding(self) -> Resources: ...

    def settle(self, units: Sequence[Unit], outcomes: Sequence[Outcome]) -> None:
        for unit, outcome in zip(units, outcomes, strict=True):
            job, pace = unit.job, outcome.seconds / unit.weight
            job.pace = pace if job.pace is None else job.pace + 0.2 * (pace - job.pace)
            if not unit.outcome.done():
                unit.outcome.set_result(outcome)

    def crashed(self, units: Sequence[Unit], elapsed: float) -> None:
        """Their worker died. Each runs again on its own, until the one at fault is known."""
        for unit in units:
            unit.alone = True
            unit.crashes += len(units) == 1
            if unit.crashes and elapsed >= unit.time_limit:
                self.settle([unit], [Outcome(None, elapsed, "Stopped at the time limit")])
            elif unit.crashes >= MOST_CRASHES:
                cause = f"Its process died {MOST_CRASHES} times: a crash in native code, or too little memory"
                self.settle([unit], [Outcome(None, elapsed, cause)])
            else:
                self.submit(unit)

    def set_back(self, units: Sequence[Unit], fault: Unloadable) -> None:
        """The cluster failed these units. Restore what they need, and run them again."""
        recovery = asyncio.create_task(self._recover(units, fault))
        self._recoveries.add(recovery)
        recovery.add_done_callback(self._recoveries.discard)

    async def _recover(self, units: Sequence[Unit], fault: Unloadable) -> None:
        try:
            if not fault.lost:
                raise StudyError(f"A worker cannot load the work; does every node have it? {fault.reason}")
            if any(unit.setbacks >= MOST_SETBACKS for unit in units):
                raise StudyError(f"The cluster keeps failing. Resume when it is back. {fault.reason}")
            await asyncio.sleep(0.1 * units[0].setbacks)
            for matrix in {unit.matrix for unit in units if unit.matrix}:
                await matrix.restore()
        except Exception as error:
            abandon(units, error)
            return
        for unit in units:
            unit.setbacks += 1
            self.submit(unit)


def abandon(units: Sequence[Unit], error: Exception) -> None:
    """Raise `error` in whoever awaits these units. It ends the study, and is not a failed trial."""
    for unit in units:
        if not unit.outcome.done():
            unit.outcome.set_exception(error)
