"""One study's use of the cluster: its share, its two engines and the store."""

import asyncio
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pavesearch.cluster.batch_engine import BatchEngine
from pavesearch.cluster.resources import Resources, cluster_total, node_kinds, require
from pavesearch.cluster.services import Service
from pavesearch.cluster.shares import SHARES_NAME, Lease, Share, SharesActor
from pavesearch.cluster.store import Store
from pavesearch.cluster.units import Engine, Unit
from pavesearch.cluster.worker import Outcome
from pavesearch.errors import StudyError

RENEWAL_SECONDS = 0.2
# Demand dips at each generation barrier. Reporting the recent peak keeps a share through the dip.
_DEMAND_MEMORY_SECONDS = 1.5


class Session:
    def __init__(self, *, shared: bool, user: str, study: str, cpus: int | None, gpus: float | None) -> None:
        """`cpus` caps this study's use. `gpus` is per trial; None leaves that to each model."""
        self._shared, self._user, self._study = shared, user, study
        self._cpus, self._gpus = cpus, gpus
        self._nodes = node_kinds(shared)
        self._id = uuid.uuid4().hex
        total = cluster_total()
        self._share = Share(Resources() if shared else total, total, contended=shared)
        self._gpus_per_trial = 0.0
        self._demands: deque[tuple[float, Resources]] = deque()
        self._shares = Service(SHARES_NAME, SharesActor)
        self.store = Store(shared=shared)
        self._batch = BatchEngine(self._left_for_batches, self._must_not_queue)
        self._tune: Engine | None = None

    @property
    def cpus(self) -> int:
        """The most that this study could be given."""
        return max(1, int(min(self._share.total.cpus, self._cpus or self._share.total.cpus)))

    def needs(self, threads: int, gpus: float) -> Resources:
        """What one unit takes, given the GPU fraction that its kind prefers (0 if it cannot use one)."""
        require(Resources(threads, self._gpus or 0), self._nodes)
        if self._gpus is not None:
            return Resources(threads, self._gpus if gpus else 0)
        preferred = Resources(threads, gpus)
        return preferred if any(node.slots_for(preferred) for node in self._nodes) else Resources(threads)

    def run(self, unit: Unit) -> asyncio.Future[Outcome]:
        self._gpus_per_trial = unit.job.needs.gpus or self._gpus_per_trial
        (self._tune_engine() if unit.job.engine == "tune" else self._batch).submit(unit)
        return unit.outcome

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Keep the share and the store's leases up to date. Leaving stops whatever still runs."""
        try:
            async with asyncio.TaskGroup() as group:
                chores = [
                    group.create_task(self._follow_share()),
                    group.create_task(self.store.renew_leases()),
                ]
                yield
                for chore in chores:
                    chore.cancel()
        finally:
            for engine in self._engines():
                await engine.close()
            if self._shared:
                with suppress(TimeoutError, StudyError):  # the lease lapses by itself
                    await asyncio.wait_for(self._shares.call("leave", self._id), 1)

    def _tune_engine(self) -> Engine:
        if not self._tune:
            from pavesearch.cluster.tune_engine import TuneEngine

            self._tune = TuneEngine(self._allowed, self._batch.has_work)
        return self._tune

    def _engines(self) -> list[Engine]:
        return [self._batch, self._tune] if self._tune else [self._batch]

    def _allowed(self) -> Resources:
        return Resources(min(self._share.allowed.cpus, self.cpus), self._share.allowed.gpus)

    def _left_for_batches(self) -> Resources:
        return self._allowed() - self._tune.holding() if self._tune else self._allowed()

    def _must_not_queue(self) -> bool:
        """Batches queued with Ray would take CPUs that are another study's, or beyond `cpus`."""
        return self._share.contended or self.cpus < self._share.total.cpus

    def _lease(self) -> Lease:
        now = time.monotonic()
        self._demands.append((now, sum((engine.demand() for engine in self._engines()), Resources())))
        while now - self._demands[0][0] > _DEMAND_MEMORY_SECONDS:
            self._demands.popleft()
        cpus, gpus = max(d.cpus for _, d in self._demands), max(d.gpus for _, d in self._demands)
        holding = sum((engine.holding() for engine in self._engines()), Resources())
        demand = Resources(min(cpus, self._cpus or cpus), gpus)
        return Lease(self._user, self._study, demand, holding, self._gpus_per_trial)

    async def _follow_share(self) -> None:
        total = self._share.total
        while True:
            if self._shared:
                with suppress(StudyError):  # unreachable: keep the last share
                    self._share = await self._shares.call("renew", self._id, self._lease())
                if self._share.total != total:
                    total, self._nodes = self._share.total, node_kinds(shared=True)
            self._batch.wake()
            await asyncio.sleep(RENEWAL_SECONDS)
