"""Named actors that outlive the study which first needed them."""

import asyncio
from typing import Any

import ray

from pavesearch.cluster.connect import NAMESPACE
from pavesearch.errors import StudyError

_ATTEMPTS = 8
_ANSWER_SECONDS = 120


class Service:
    """A client that starts the actor if nobody has, and starts another if it dies.

    An actor keeps its creator's code, so `name` carries a protocol version: releases that differ in
    protocol each get their own actor. Its state must be something that clients can supply again.
    """

    def __init__(self, name: str, actor_class: type) -> None:
        self.name = name
        self._class = actor_class
        self._handle: Any = None

    def start(self) -> Any:
        self._handle = self._handle or (
            ray.remote(self._class)
            .options(
                name=self.name,
                namespace=NAMESPACE,
                lifetime="detached",
                get_if_exists=True,
                num_cpus=0,
                # On the head, where it never keeps an idle worker node alive.
                resources={"node:__internal_head__": 0.001},
            )
            .remote()
        )
        return self._handle

    async def call(self, method: str, *args: Any) -> Any:
        for attempt in range(_ATTEMPTS):
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    return await getattr(self.start(), method).remote(*args)
            except (ray.exceptions.RayActorError, TimeoutError):
                self._handle = None
                await asyncio.sleep(0.1 * attempt)
        raise StudyError(f"The actor {self.name} cannot be reached. Resume when the cluster is back.")


class OwnService:
    """The same calls on an object in this process, for a Ray that ends with its only study."""

    def __init__(self, actor_class: type) -> None:
        self._actor = actor_class()

    async def call(self, method: str, *args: Any) -> Any:
        return getattr(self._actor, method)(*args)
