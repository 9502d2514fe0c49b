"""Small generated classification problems, as folds."""

from dataclasses import replace

import numpy as np

from pavesearch.models import Fold, create_model


def make_fold(x, y, valid_share=0.3, seed=0):
    order = np.random.default_rng(seed).permutation(len(x))
    valid, train = np.split(order, [round(valid_share * len(x))])
    return frozen(Fold(x, y, train, valid, classes=int(y.max()) + 1, seed=seed))


def frozen(fold, **changes):
    """A copy with read-only arrays, as workers get them."""
    fold = replace(fold, **changes)
    arrays = {name: np.array(getattr(fold, name)) for name in ("x", "y", "train", "valid")}
    for array in arrays.values():
        array.flags.writeable = False
    return replace(fold, **arrays)


def blobs(rows=180, columns=6, classes=3, gap=6.0, shares=None, seed=0):
    """Gaussian classes whose centres lie `gap` apart, in columns of very different units."""
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, rows, p=shares)
    if columns >= classes:
        centres = np.linalg.qr(rng.normal(size=(columns, classes)))[0].T * gap / np.sqrt(2)
    else:
        centres = gap * np.arange(classes)[:, None]
    x = (centres[y] + rng.normal(size=(rows, columns))) * np.logspace(-2, 3, columns) + 50
    return make_fold(x, y, seed=seed)


def fit(spec, fold, **params):
    model = create_model(spec)
    return model.fit(fold, model.complete(params))


def predictions(fitted, fold):
    return fitted.scores(fold.x[fold.valid]).argmax(axis=1)


def accuracy(fitted, fold):
    return np.mean(predictions(fitted, fold) == fold.y[fold.valid])
