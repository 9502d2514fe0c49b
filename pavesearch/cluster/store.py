"""The store: an actor that holds matrices in Ray's object store, for every study on the cluster."""

import asyncio
import os
import time
import uuid
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np
import ray

from pavesearch.cluster.services import OwnService, Service

STORE_NAME = "store-1"
LEASE_SECONDS = 15.0
IDLE_SECONDS = 6 * 3600.0
DEFAULT_SHARE_OF_OBJECT_STORE = 0.5

Build = Callable[[], Awaitable[np.ndarray]]


@dataclass
class _Entry:
    ref: ray.ObjectRef
    shape: tuple[int, ...]
    nbytes: int
    used: float


class StoreActor:
    """It reads no disk: on a miss, the study that asked builds the matrix and hands it over."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._claims: dict[str, tuple[str, float]] = {}
        node = ray.get_runtime_context().get_node_id()
        memory = next(n["Resources"]["object_store_memory"] for n in ray.nodes() if n["NodeID"] == node)
        self._budget = float(os.environ.get("PAVESEARCH_STORE_BYTES", DEFAULT_SHARE_OF_OBJECT_STORE * memory))

    def find(self, key: str, client: str) -> tuple[ray.ObjectRef, tuple[int, ...]] | bool:
        """The matrix and its shape; else True if `client` is to build it, False if another is doing so."""
        now = time.monotonic()
        if entry := self._entries.get(key):
            self.renew([key], client)
            return entry.ref, entry.shape
        builder, renewed = self._claims.get(key, (client, now))
        if builder != client and now - renewed < LEASE_SECONDS:
            return False
        self._claims[key] = (client, now)
        return True

    def put(self, key: str, matrix: np.ndarray) -> tuple[ray.ObjectRef, tuple[int, ...]]:
        # Put again here because an object dies with the process that put it.
        if key not in self._entries:
            self._entries[key] = _Entry(ray.put(matrix), matrix.shape, matrix.nbytes, time.monotonic())
        self._claims.pop(key, None)
        entry = self._entries[key]
        self._evict()
        return entry.ref, entry.shape

    def renew(self, keys: list[str], client: str) -> None:
        """Mark matrices as in use, and claims as still being worked on."""
        now = time.monotonic()
        for key in keys:
            if key in self._entries:
                self._entries[key].used = now
                self._entries.move_to_end(key)
            elif self._claims.get(key, ("",))[0] == client:
                self._claims[key] = (client, now)
        self._evict()

    def contents(self) -> dict[str, int]:
        """Bytes by key."""
        self._evict()
        return {key: entry.nbytes for key, entry in self._entries.items()}

    def _evict(self) -> None:
        # Always safe: Ray keeps an evicted matrix for as long as a study refers to it.
        excess = sum(entry.nbytes for entry in self._entries.values()) - self._budget
        for key, entry in list(self._entries.items()):
            if excess <= 0 and time.monotonic() - entry.used < IDLE_SECONDS:
                break
            excess -= self._entries.pop(key).nbytes


class Matrix:
    """A matrix in the store, with the means to rebuild it should the store die."""

    ref: ray.ObjectRef
    shape: tuple[int, ...]

    def __init__(self, key: str, build: Build, store: "Store") -> None:
        self.key = key
        self._build, self._store = build, store
        self._loading = asyncio.ensure_future(self._load())

    async def _load(self) -> None:
        service = self._store.service
        while (found := await service.call("find", self.key, self._store.client)) is False:
            await asyncio.sleep(0.2)
        if found is True:
            found = await service.call("put", self.key, await self._build())
        self.ref, self.shape = found

    async def ready(self) -> "Matrix":
        await asyncio.shield(self._loading)
        return self

    async def restore(self) -> None:
        if self._loading.done():
            self._loading = asyncio.ensure_future(self._load())
        await self.ready()

    async def read(self) -> np.ndarray:
        try:
            return await self.ref
        except ray.exceptions.ObjectLostError:
            await self.restore()
            return await self.ref


class Store:
    """One study's view of the store. With nobody to share with, it spares the actor's process."""

    def __init__(self, *, shared: bool = True) -> None:
        self.service = Service(STORE_NAME, StoreActor) if shared else OwnService(StoreActor)
        self.client = uuid.uuid4().hex
        self._in_use: WeakValueDictionary[str, Matrix] = WeakValueDictionary()

    async def matrix(self, key: str, build: Build) -> Matrix:
        """The matrix that `key` names. However many ask at once, `build` runs for one of them."""
        matrix = self._in_use.get(key) or self._in_use.setdefault(key, Matrix(key, build, self))
        try:
            return await matrix.ready()
        except Exception:
            self._in_use.pop(key, None)  # lets the claim lapse
            raise

    async def renew_leases(self) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 5)
            await self.service.call("renew", list(self._in_use), self.client)
