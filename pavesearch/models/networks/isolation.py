"""A fit borrows torch's process-wide state and gives it back, so that trials cannot affect each other."""

import gc
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Concatenate, ParamSpec, TypeVar

import torch

from pavesearch.models.base import Fold
from pavesearch.models.networks.inputs import forget_resident
from pavesearch.models.training import limit_threads

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_fits_on: Counter[int] = Counter()  # by GPU


def isolated(
    work: Callable[Concatenate[Fold, Arguments], Result],
    fold: Fold,
    /,
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Result:
    """Call `work(fold, ...)` with the fold's seed, threads, device and share of GPU memory."""
    device = torch.device(fold.device)
    gpus = [device.index or 0] if device.type == "cuda" else []
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        stack.enter_context(thread_limit(fold.threads))
        torch.default_generator.manual_seed(fold.seed)
        for gpu in gpus:
            stack.enter_context(_part_of_gpu(gpu, fold.gpu_share))
            torch.cuda.manual_seed(fold.seed)
        try:
            return work(fold, *args, **kwargs)
        except torch.OutOfMemoryError:
            pass  # Raising from here would keep the traceback, and with it every tensor of the fit.
        forget_resident()
        gc.collect()
    raise MemoryError(
        f"Out of GPU memory with {fold.gpu_share:.0%} of the device: "
        "use a smaller batch_size, picture size or network."
    )


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with limit_threads(threads):  # NumPy's
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _part_of_gpu(gpu: int, share: float) -> Iterator[None]:
    """Ray only keeps books on fractions. With a real limit, a greedy trial fails and its neighbours don't.

    The limit is the process's, so it lasts until the last of the fits that take turns has ended.
    """
    stream = _stream(gpu, threading.get_ident())
    torch.cuda.set_per_process_memory_fraction(min(float(share), 1.0), gpu)
    _fits_on[gpu] += 1
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        _fits_on[gpu] -= 1
        stream.synchronize()
        if not _fits_on[gpu]:
            torch.cuda.set_per_process_memory_fraction(1.0, gpu)
            torch.cuda.empty_cache()


@cache
def _stream(gpu: int, thread: int) -> torch.cuda.Stream:
    """The default stream cannot be recorded, and each new one would keep a cuBLAS workspace for good."""
    return torch.cuda.Stream(gpu)
