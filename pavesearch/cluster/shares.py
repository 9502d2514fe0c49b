"""Fair shares, which Ray lacks: max-min between users, then between one user's studies.

Drivers cooperate. Each renews a lease with one actor and starts no work beyond the share that it is given.
"""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import dataclass

from pavesearch.cluster.resources import Resources, cluster_total

SHARES_NAME = "shares-1"
LEASE_SECONDS = 10.0
_MOST_BUNDLES = 2000


@dataclass(frozen=True)
class Lease:
    user: str
    study: str
    demand: Resources  # waiting and running work together
    holding: Resources
    gpus_per_trial: float


@dataclass(frozen=True)
class Share:
    allowed: Resources
    total: Resources
    contended: bool  # another study wants something


def divide(total: float, demands: dict[str, float], steps: dict[str, float]) -> dict[str, float]:
    """Max-min shares in whole steps: whoever has least, and wants more, takes the next step that fits."""
    given = dict.fromkeys(demands, 0.0)
    while wanting := [
        name for name in demands if given[name] < demands[name] - 1e-9 and steps[name] <= total + 1e-9
    ]:
        poorest = min(wanting, key=given.__getitem__)
        given[poorest] += steps[poorest]
        total -= steps[poorest]
    return given


def share_of(driver: str, leases: dict[str, Lease], total: Resources) -> Resources:
    """What `driver` may use if it wants all it can get, so that what others leave is never idle."""
    drivers_of = defaultdict(list)
    for name, lease in leases.items():
        drivers_of[lease.user].append(name)

    def portion(amount: float, demands: dict[str, float], steps: dict[str, float]) -> float:
        demands[driver] = math.inf
        by_user = divide(
            amount,
            {user: sum(demands[name] for name in names) for user, names in drivers_of.items()},
            {user: min(steps[name] for name in names) for user, names in drivers_of.items()},
        )
        user = leases[driver].user
        return divide(by_user[user], {name: demands[name] for name in drivers_of[user]}, steps)[driver]

    cpus = portion(
        total.cpus, {n: lease.demand.cpus for n, lease in leases.items()}, dict.fromkeys(leases, 1)
    )
    gpus = portion(
        total.gpus,
        {name: lease.demand.gpus for name, lease in leases.items()},
        {name: lease.gpus_per_trial or 1 for name, lease in leases.items()},
    )
    return Resources(cpus, gpus)


class SharesActor:
    """All it knows comes from renewals, so a replacement is up to date within a second."""

    def __init__(self) -> None:
        self._leases: dict[str, Lease] = {}
        self._renewed: dict[str, float] = {}
        self._total = cluster_total()
        self._requested: list[dict[str, int]] | None = None
        self._housekeeping = asyncio.ensure_future(self._keep_house())

    async def renew(self, driver: str, lease: Lease) -> Share:
        self._leases[driver], self._renewed[driver] = lease, time.monotonic()
        contended = any(other.demand.cpus for name, other in self._leases.items() if name != driver)
        return Share(share_of(driver, self._leases, self._total), self._total, contended)

    async def leave(self, driver: str) -> None:
        self._leases.pop(driver, None)
        self._renewed.pop(driver, None)

    async def overview(self) -> list[tuple[Lease, Resources]]:
        return [(lease, share_of(name, self._leases, self._total)) for name, lease in self._leases.items()]

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(1)
            for driver, renewed in list(self._renewed.items()):
                if time.monotonic() - renewed > LEASE_SECONDS:
                    await self.leave(driver)
            self._total = cluster_total()
            self._tell_autoscaler()

    def _tell_autoscaler(self) -> None:
        """Work above a share waits in its driver, where Ray cannot see it. So ask for room for all of it."""
        from ray.autoscaler.sdk import request_resources

        demand = sum((lease.demand for lease in self._leases.values()), Resources())
        gpus, cpus = (min(math.ceil(amount), _MOST_BUNDLES) for amount in (demand.gpus, demand.cpus))
        bundles = [{"GPU": 1}] * gpus + [{"CPU": 1}] * cpus
        if bundles != self._requested:
            request_resources(bundles=bundles)
            self._requested = bundles
