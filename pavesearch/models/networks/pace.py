"""Where a fit that shares its process with others waits for the GPU."""

import torch

from pavesearch.turns import give_way, taking_turns

STEPS_PER_TURN = 32


class Pace:
    """Does nothing for a fit that is alone, or on the CPU."""

    def __init__(self, device: torch.device) -> None:
        self._shared = device.type == "cuda" and taking_turns()
        self._queued: torch.cuda.Event | None = None

    def end_turn(self) -> None:
        """Wait for the turn before this one, so that the stream always has work."""
        if self._shared:
            earlier, self._queued = self._queued, torch.cuda.Event(blocking=True)
            self._queued.record()
            if earlier:
                give_way(earlier.synchronize)

    def read(self, result: torch.Tensor) -> list[float]:
        """The values of a result. Reading them directly would hold up the others."""
        if self._shared:
            self._queued = torch.cuda.Event(blocking=True)
            self._queued.record()
            give_way(self._queued.synchronize)
        return result.tolist()
