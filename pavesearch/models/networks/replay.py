"""CUDA graphs: a small network's step takes the GPU less time than Python needs to launch its kernels."""

import warnings
from collections.abc import Callable

import torch


class Replayed:
    """A function of fixed-shape tensors, which on a GPU is recorded once and then replayed.

    The result is overwritten by the next call. Work must be on a side stream, as it is under `isolated`.
    """

    def __init__(self, function: Callable[..., torch.Tensor]) -> None:
        self._function = function
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        self._calls += 1
        if self._graph is not None:
            for recorded, new in zip(self._inputs, inputs, strict=True):
                recorded.copy_(new)
            self._graph.replay()
            return self._output
        # The first call loads libraries and picks kernels. The second shows what every later one will do.
        if self._calls != 2 or not inputs[0].is_cuda:
            return self._function(*inputs)
        output, waited = self._watch(inputs)
        if not waited:
            self._record(inputs)
        return output

    def _watch(self, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, bool]:
        """Run the function and tell whether it waited for the GPU, which a recording cannot do."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                output = self._function(*inputs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return output, any("called a synchronizing" in str(warning.message) for warning in caught)

    def _record(self, inputs: tuple[torch.Tensor, ...]) -> None:
        self._inputs = [tensor.clone() for tensor in inputs]
        graph = torch.cuda.CUDAGraph()
        # `torch.cuda.graph` would also stop the device and empty its caches, on every trial.
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            self._output = self._function(*self._inputs)
        finally:
            graph.capture_end()
        self._graph = graph
