"""Running the driver's event loop beside the main thread."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but it works in a notebook, and Ctrl-C cannot land in the middle of a write."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    async def finish() -> T:
        return await task

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(finish())

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(run)
        try:
            return result.result()
        except ExceptionGroup as group:
            raise _first(group) from None
        finally:
            if not result.done():
                loop.call_soon_threadsafe(task.cancel)


def _first(error: Exception) -> Exception:
    """One fault usually reaches many runs. The first says it all."""
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
