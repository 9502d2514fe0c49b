"""Small generated problems for the network tests."""

import numpy as np

from pavesearch.models.base import Fold


def line_fold(count=96, side=16, classes=3, **settings):
    """Grainy pictures with no line, a vertical one or a horizontal one. Four share each source photo."""
    random = np.random.default_rng(0)
    y = np.arange(count) % classes
    x = random.integers(110, 160, (count, side, side, 3), dtype=np.uint8)
    for picture, label, place in zip(x, y, random.integers(2, max(3, side - 4), count), strict=True):
        if label:
            (picture if label == 2 else picture.swapaxes(0, 1))[place : place + max(2, side // 8)] = 20
    x.flags.writeable = y.flags.writeable = False
    train, valid = np.split(np.arange(count), [count * 3 // 4])
    settings = {"train": train, "valid": valid, "seed": 0, "groups": np.arange(count) // 4, **settings}
    return Fold(x, y, classes=classes, **settings)


def fit(model, fold, **candidate):
    return model.fit(fold, model.complete(candidate))


def accuracy(fitted, fold):
    return np.mean(fitted.scores(fold.x[fold.valid]).argmax(axis=1) == fold.y[fold.valid])
