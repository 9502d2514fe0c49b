"""Several fits in one process, each in its own thread, of which one runs at a time.

Processes take turns on a GPU, but the streams of one process run on it together. So a fit queues some work
on its stream, and lets the others queue theirs while it waits. Between waits it has the process to itself,
as a CUDA graph's recording and torch's random state need.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_LANES = 16

_turn = threading.Lock()
_this_thread = threading.local()
# The threads live on, because the GPU's libraries keep handles and plans for each.
_threads = ThreadPoolExecutor(MOST_LANES)


def side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    def in_turn(item: T) -> R:
        _this_thread.takes_turns = True
        with _turn:
            return work(item)

    return list(_threads.map(in_turn, items))


def taking_turns() -> bool:
    return getattr(_this_thread, "takes_turns", False)


def give_way(until: Callable[[], object]) -> None:
    """Let the other fits run until this call returns. Only for a thread that is `taking_turns`."""
    _turn.release()
    try:
        until()
    finally:
        _turn.acquire()
