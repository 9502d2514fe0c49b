"""The fitness of a whole population of ridgelet networks, in batched products on one device."""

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

    def of_networks(self, vectors: torch.Tensor) -> torch.Tensor:
        """The published fitness: the error of each agent's class probabilities."""
        errors = vectors.new_zeros(len(vectors))
        for rows in self._blocks(len(vectors)):
            probabilities = self.layout.logits(vectors, self.examples[:, rows]).softmax(dim=1)
            errors += (probabilities - self.targets[:, rows]).square_().mean(dim=1) @ self.weights[rows]
        return errors

    def of_ridges(self, ridges: torch.Tensor) -> torch.Tensor:
        """The hybrid's fitness: the error that is left once least squares has set the output layer."""
        return self.solve(ridges)[1]

    def solve(self, ridges: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each agent's best linear output weights, (agents, classes, 1 + units), and their error."""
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
        return output.mT, errors.masked_fill(failed != 0, torch.nan)

    def objective(self, errors: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[np.ndarray], np.ndarray]:
        """Wrap `of_networks` or `of_ridges` for an optimizer."""
        by_population: dict[int, Replayed] = {}

        def score(positions: np.ndarray) -> np.ndarray:
            replayed = by_population.setdefault(len(positions), Replayed(errors))
            return replayed(upload(positions.astype(np.float32), self.device)).cpu().numpy()

        return score

    def _blocks(self, agents: int) -> Iterator[slice]:
        size = max(128, BLOCK[self.device.type] // (agents * self.layout.units) // 8 * 8)
        return (slice(start, start + size) for start in range(0, len(self.weights), size))
