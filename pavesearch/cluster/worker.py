"""What happens in a worker process, under either engine. This module stays quick to import."""

import faulthandler
import os
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import ray
from threadpoolctl import threadpool_limits

from pavesearch.turns import MOST_LANES, side_by_side

T = TypeVar("T")

KEPT_BYTES = 768 * 2**20
KEPT_ENTRIES = 512
_LONGEST_ERROR = 500

_kept: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()


def kept(key: Hashable, build: Callable[[], T]) -> T:
    """Build a value once per process. The least recently used ones go when their `nbytes` pass the bound."""
    if key in _kept:
        _kept.move_to_end(key)
        return _kept[key][0]
    value = build()
    _kept[key] = (value, getattr(value, "nbytes", 0))
    excess = sum(size for _, size in _kept.values()) - KEPT_BYTES
    while len(_kept) > 1 and (excess > 0 or len(_kept) > KEPT_ENTRIES):
        excess -= _kept.popitem(last=False)[1][1]
    return value


@dataclass(frozen=True)
class Place:
    """What a call may use."""

    matrix: np.ndarray | None  # read-only, in this node's shared memory
    matrix_key: str
    device: str
    gpu_share: float


class Call(NamedTuple):
    """`work.method(place, *args)`, where the work and the matrix are named by their keys."""

    work: str
    method: str
    args: tuple[Any, ...]
    matrix: str


class Batch(NamedTuple):
    calls: Sequence[Call]
    refs: dict[str, ray.ObjectRef]
    threads: int
    gpus: float
    time_limit: float
    together: bool  # the calls share the GPU at once


class Outcome(NamedTuple):
    value: Any
    seconds: float
    error: str | None = None  # the call itself failed, so repeating it is pointless


class Unloadable(NamedTuple):
    """The batch never began. That says nothing about its calls."""

    lost: bool  # an object died with its owner; otherwise this worker cannot read the work at all
    reason: str


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_ERROR]


def execute(batch: Batch) -> list[Outcome] | Unloadable:
    _limit_threads(batch.threads)
    try:
        # In a list, so that shared memory is not charged to this process.
        objects = {key: kept(key, lambda: [ray.get(ref)])[0] for key, ref in batch.refs.items()}  # noqa: B023
    except ray.exceptions.ObjectLostError as error:
        return Unloadable(lost=True, reason=describe(error))
    except Exception as error:
        return Unloadable(lost=False, reason=describe(error))

    # Workers without a GPU can still see every device, so only Ray's assignment counts.
    device = "cuda" if batch.gpus and ray.get_gpu_ids() else "cpu"

    def run(call: Call) -> Outcome:
        place = Place(objects.get(call.matrix), call.matrix, device, batch.gpus or 1)
        return _run(objects[call.work], call, place)

    # CUDA reads this when it starts. Streams that share one of its connections wait for each other.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", str(2 * MOST_LANES))
    with _watchdog(batch.time_limit):
        return _run_together(run, batch.calls) if batch.together else list(map(run, batch.calls))


def _run_together(run: Callable[[Call], Outcome], calls: Sequence[Call]) -> list[Outcome]:
    """A call that finds no memory may have been crowded out, so it gets a second chance alone."""
    return [
        run(call) if outcome.error and outcome.error.startswith(MemoryError.__name__) else outcome
        for call, outcome in zip(calls, side_by_side(run, calls), strict=True)
    ]


def _run(work: Any, call: Call, place: Place) -> Outcome:
    began = time.perf_counter()
    try:
        # Loading libraries is no part of any one call's time.
        kept(("warm", call.work), work.warm_up)
        began = time.perf_counter()
        value = getattr(work, call.method)(place, *call.args)
    except (Exception, SystemExit) as error:
        return Outcome(None, time.perf_counter() - began, describe(error))
    return Outcome(value, time.perf_counter() - began)


@lru_cache(maxsize=1)
def _limit_threads(threads: int) -> None:
    # The variables reach libraries that load later; threadpoolctl reaches those already loaded.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    threadpool_limits(threads)


@contextmanager
def _watchdog(seconds: float) -> Iterator[None]:
    """End this process after `seconds`. Unlike `ray.cancel`, this stops native code that holds the GIL."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
