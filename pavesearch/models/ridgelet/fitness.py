"""The fitness of a whole population of ridgelet networks, in batched products on one device."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch.nn import functional

from pavesearch.models.networks.inputs import upload
from pavesearch.models.networks.replay import Replayed
from pavesearch.models.ridgelet.network import Layout, as_examples

RIDGE = 1e-4  # the penalty on output weights that keeps least squares well posed
# Activations computed at once: within the cache on a CPU, and a bounded part of a GPU's memory.
BLOCK = {"cpu": 2**18, "cuda": 2**25}


class Fitness:
    """Mean squared errors on these rows, each row counting by its weight."""

    def __init__(
        self, layout: Layout, z: np.ndarray, labels: np.ndarray, weights: np.ndarray, device: str
    ) -> None:
        self.layout, self.device = layout, torch.device(device)
        self.examples = as_examples(upload(z, self.device))
        self.targets = upload(np.eye(layout.classes, dtype=np.float32)[:, labels], self.device).contiguous()
        self.weights = upload((weights / weights.sum()).astype(np.float32), self.device)

    def of_networks(self) -> Callable[[np.ndarray], np.ndarray]:
        """The published fitness, as a function of a population: the error of each agent's probabilities."""
        by_population: dict[int, Replayed] = defaultdict(lambda: Replayed(self._errors))
        return lambda positions: by_population[len(positions)](self._upload(positions)).cpu().numpy()

    def _errors(self, vectors: torch.Tensor) -> torch.Tensor:
        errors = vectors.new_zeros(len(vectors))
        for rows in self._blocks(len(vectors)):
            probabilities = self.layout.logits(vectors, self.examples[:, rows]).softmax(dim=1)
            errors += (probabilities - self.targets[:, rows]).square_().mean(dim=1) @ self.weights[rows]
        return errors

    def of_ridges(self, positions: np.ndarray) -> np.ndarray:
        """The hybrid's fitness: the error that is left once least squares has set the output layer."""
        return self.solve(positions)[1]

    def solve(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each agent's best linear output weights, (agents, classes, 1 + units), and their error."""
        ridges = self._upload(positions)
        gram = RIDGE * torch.eye(self.layout.units + 1, device=self.device)
        moments = ridges.new_zeros(())
        for rows in self._blocks(len(ridges)):
            hidden = functional.pad(
                self.layout.activations(ridges, self.examples[:, rows]), (0, 0, 1, 0), value=1.0
            )
            weighted = hidden * self.weights[rows]
            gram = torch.baddbmm(gram, weighted, hidden.mT)
            moments = moments + weighted @ self.targets[:, rows].T
        factor, failed = torch.linalg.cholesky_ex(gram)
        half = torch.linalg.solve_triangular(factor, moments, upper=False)
        output = torch.linalg.solve_triangular(factor.mT, half, upper=True)
        errors = (1 - half.square().sum(dim=(1, 2))) / self.layout.classes
        return output.mT.cpu().numpy(), errors.masked_fill(failed != 0, torch.nan).cpu().numpy()

    def _upload(self, positions: np.ndarray) -> torch.Tensor:
        return upload(positions.astype(np.float32), self.device)

    def _blocks(self, agents: int) -> Iterator[slice]:
        size = max(128, BLOCK[self.device.type] // (agents * self.layout.units) // 8 * 8)
        return (slice(start, start + size) for start in range(0, len(self.weights), size))
