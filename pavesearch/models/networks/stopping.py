"""Early stopping, on rows held back from the training rows."""

import logging
import math

import numpy as np
import torch
from torch import nn

from pavesearch.data.splits import fold_rows
from pavesearch.errors import InputError
from pavesearch.models.base import Fold

logger = logging.getLogger(__name__)


def hold_back(fold: Fold, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Part `fold.train` by group, into rows to learn from and about this share to stop by."""
    groups = np.arange(len(fold.y)) if fold.groups is None else fold.groups
    try:
        _, held = fold_rows(fold.y, groups, np.unique(fold.train), folds=round(1 / share), seed=fold.seed)[0]
    except InputError:
        logger.warning("A class has too few source photos to hold some back, so all epochs are run.")
        held = fold.train[:0]
    return fold.train[~np.isin(fold.train, held)], held


class EarlyStopping:
    """Remembers the weights with the lowest loss, and says when `patience` epochs have not beaten them."""

    def __init__(self, network: nn.Module, patience: int) -> None:
        self.network, self.patience = network, patience
        self.lowest, self.waited = math.inf, 0
        self.best: dict[str, torch.Tensor] = {}

    def is_due(self, loss: float) -> bool:
        self.waited += 1
        if loss < self.lowest:
            self.lowest, self.waited = loss, 0
            self.best = {name: value.clone() for name, value in self.network.state_dict().items()}
        return self.waited >= self.patience

    def restore_best(self) -> None:
        if self.best:
            self.network.load_state_dict(self.best)
