"""Training on top of a pretrained backbone: every layer, or the head alone."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from pavesearch.features.embeddings import embed_pictures
from pavesearch.features.weights import Weights
from pavesearch.models.base import Curves, Fitted, Fold, Params
from pavesearch.models.networks.augment import AUGMENTATIONS
from pavesearch.models.networks.inputs import Pictures, Table
from pavesearch.models.networks.isolation import thread_limit
from pavesearch.models.networks.loop import train


def fine_tune(fold: Fold, params: Params, weights: Weights) -> Fitted:
    body = weights.build(fold.x.shape[1])
    body.built_from = weights.backbone, fold.x.shape[1]  # for a saved model
    config, width = body.pretrained_cfg, getattr(body, "head_hidden_size", None) or body.num_features
    pictures = Pictures(config["mean"], config["std"], AUGMENTATIONS[params["augmentation"]])
    return train(fold, params, lambda classes: nn.Sequential(body, _head(width, classes)), pictures)


def train_head(fold: Fold, params: Params, weights: Weights) -> Fitted:
    body = _frozen_body(fold, weights)
    table = Table.fit(body.features[fold.train])
    width = body.features.shape[1]
    head = train(replace(fold, x=body.features), params, lambda classes: _head(width, classes), table)
    return HeadOnFrozenBody(body, head, head.size + body.size)


def _head(width: int, classes: int) -> nn.Linear:
    """It starts at zero, so that its first, random errors do not disturb the pretrained layers."""
    head = nn.Linear(width, classes)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head


class FrozenBody:
    """A backbone that has embedded one dataset, and recognises its pictures when they come again."""

    def __init__(self, fold: Fold, weights: Weights) -> None:
        self.weights, self.device, self.threads = weights, fold.device, fold.threads
        self.size = sum(parameter.numel() for parameter in weights.build(fold.x.shape[1]).parameters())
        self.features = embed_pictures(weights, fold.x, fold.device)
        self._known = dict(zip(map(_digest, fold.x), self.features, strict=True))

    @classmethod
    def without_pictures(cls, weights: Weights, width: int, size: int, threads: int) -> "FrozenBody":
        """As a saved model has it: on the CPU, and recognising nothing."""
        body = cls.__new__(cls)
        body.weights, body.device, body.threads, body.size = weights, "cpu", threads, size
        body.features, body._known = np.empty((0, width), np.float32), {}
        return body

    def __call__(self, x: np.ndarray) -> np.ndarray:
        features = np.empty((len(x), self.features.shape[1]), np.float32)
        new = []
        for row, picture in enumerate(x):
            if (known := self._known.get(_digest(picture))) is None:
                new.append(row)
            else:
                features[row] = known
        if new:
            with thread_limit(self.threads):
                features[new] = embed_pictures(self.weights, (x[row] for row in new), self.device)
        return features


def _digest(picture: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(picture).data).digest()


# The features of the last few datasets. They depend on no label, so all folds and trials can share them.
_bodies: dict[tuple[object, ...], FrozenBody] = {}
_BODIES_KEPT = 4


def _frozen_body(fold: Fold, weights: Weights) -> FrozenBody:
    contents = fold.x_key or (fold.x.shape, _digest(fold.x))
    key = (contents, weights, fold.device, fold.threads)
    _bodies[key] = _bodies.pop(key) if key in _bodies else FrozenBody(fold, weights)
    if len(_bodies) > _BODIES_KEPT:
        del _bodies[next(iter(_bodies))]
    return _bodies[key]


@dataclass
class HeadOnFrozenBody(Fitted):
    body: FrozenBody
    head: Fitted
    size: int = 0

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.head.scores(self.body(x))

    def embed(self, x: np.ndarray) -> np.ndarray:
        return self.body(x)

    def curves(self) -> Curves:
        return self.head.curves()
