"""The `batch` engine: units packed into plain Ray tasks, for fits that cost less than a Tune trial does."""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

import ray

from pavesearch.cluster import worker
from pavesearch.cluster.resources import Resources
from pavesearch.cluster.units import Engine, Unit, abandon, pack
from pavesearch.cluster.worker import Unloadable, describe

# A task costs about 2 ms. Batches of this length hide that, and still end soon enough to share fairly.
BATCH_SECONDS = 0.1
LARGEST_BATCH = 256


class BatchEngine(Engine):
    def __init__(self, allowed: Callable[[], Resources], must_not_queue: Callable[[], bool]) -> None:
        super().__init__()
        self._allowed, self._must_not_queue = allowed, must_not_queue
        self._queues: defaultdict[Resources, deque[Unit]] = defaultdict(deque)
        self._running: dict[asyncio.Task[None], Resources] = {}
        self._holding = Resources()
        self._remote: dict[Resources, Any] = {}
        self._dispatch_due = False

    def submit(self, unit: Unit) -> None:
        self._queues[unit.job.needs].append(unit)
        self.wake()

    def holding(self) -> Resources:
        return self._holding

    def demand(self) -> Resources:
        return sum((needs * len(queue) for needs, queue in self._queues.items()), self._holding)

    def has_work(self) -> bool:
        return bool(self._running)

    def wake(self) -> None:
        """Dispatch once the event loop has gathered whatever else is about to be submitted."""
        if not self._dispatch_due:
            self._dispatch_due = True
            asyncio.get_running_loop().call_soon(self._dispatch)

    async def close(self) -> None:
        self._queues.clear()
        for task in self._running:
            task.cancel()

    def _dispatch(self) -> None:
        self._dispatch_due = False
        allowed = self._allowed()
        for needs, queue in self._queues.items():
            while queue:
                # A second short batch waits behind each running one, unless that would delay someone else.
                depth = 2 if _seconds(queue[0]) < 2 * BATCH_SECONDS and not self._must_not_queue() else 1
                free = (allowed * depth - self._holding).slots_for(needs)
                # One batch is always with Ray, so no study stalls, even with a share of nothing.
                if not free and self._running:
                    break
                self._start(_take(queue, most=math.ceil(len(queue) / max(allowed.slots_for(needs), 1))))

    def _start(self, units: list[Unit]) -> None:
        task = asyncio.create_task(self._run(units))
        self._running[task] = units[0].job.needs
        self._holding += self._running[task]
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._holding -= self._running.pop(task)
        self.wake()

    async def _run(self, units: list[Unit]) -> None:
        began = time.monotonic()
        try:
            ref = self._function(units[0].job.needs).remote(pack(units))
            answer = await ref
        except asyncio.CancelledError:
            ray.cancel(ref, force=True)
            raise
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError):
            self.crashed(units, time.monotonic() - began)
            return
        except ray.exceptions.RayError as error:
            answer = Unloadable(
                lost=not isinstance(error, ray.exceptions.RayTaskError), reason=describe(error)
            )
        except Exception as error:
            abandon(units, error)
            return
        if isinstance(answer, Unloadable):
            self.set_back(units, answer)
        else:
            self.settle(units, answer)

    def _function(self, needs: Resources) -> Any:
        if needs not in self._remote:
            # Retries happen here, in the driver: Ray's own would run a hanging trial four times over.
            options: dict[str, Any] = {
                "num_cpus": needs.cpus,
                "num_gpus": needs.gpus,
                "max_retries": 0,
                "enable_task_events": False,
            }
            self._remote[needs] = ray.remote(**options)(worker.execute)
        return self._remote[needs]


def _seconds(unit: Unit) -> float:
    return math.inf if unit.alone or unit.job.pace is None else unit.job.pace * unit.weight


def _take(queue: deque[Unit], most: int) -> list[Unit]:
    units = [queue.popleft()]
    seconds = _seconds(units[0])
    while len(units) < min(most, LARGEST_BATCH) and (seconds := seconds + _seconds(queue[0])) < BATCH_SECONDS:
        units.append(queue.popleft())
    return units
