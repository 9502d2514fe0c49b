"""The data, models and spaces of the benchmark in auto.py."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from pavesearch.data import load_dataset
from pavesearch.features import create_features
from pavesearch.search import Choice, Float, Int

TRIALS, FOLDS, EPOCHS, BINS = 100, 3, 20, 31
MODELS = {
    "svm": "svm:balanced=false",
    "lightgbm": f"lightgbm:balanced=false,max_bin={BINS}",
    "mlp": f"mlp:balanced=false,epochs={EPOCHS}",
}
# The models' own spaces, with fewer trees, layers and units.
SPACES = {
    "svm": {"C": Float(0.1, 1000, log=True), "relative_gamma": Float(0.01, 10, log=True)},
    "lightgbm": {
        "num_iterations": Int(10, 60, log=True),
        "learning_rate": Float(0.03, 0.3, log=True),
        "num_leaves": Int(4, 48, log=True),
        "min_data_in_leaf": Int(3, 50, log=True),
        "feature_fraction": Float(0.15, 1.0, log=True),
        "lambda_l2": Float(0.001, 10, log=True),
        "extra_trees": Choice([False, True]),
    },
    "mlp": {
        "layers": Int(1, 2),
        "units": Int(16, 64, log=True),
        "activation": Choice(["relu", "tanh"]),
        "learning_rate": Float(3e-4, 1e-2, log=True),
        "l2": Float(1e-5, 1, log=True),
    },
}
FLAML_LOW_COST = {
    "svm": {"C": 1.0},
    "lightgbm": {"num_iterations": 10, "num_leaves": 4},
    "mlp": {"layers": 1, "units": 16},
}


def table(x: np.ndarray, y: np.ndarray, rows: int) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x").assign(label=y).sample(min(rows, len(x)), random_state=0)


def patterns(data: Path, rows: int) -> pd.DataFrame:
    cells = np.loadtxt(data / "crack-patterns-table.csv", delimiter=",", skiprows=1)
    return table(cells[:, 1:-1], cells[:, -1].astype(int), rows)


def tiles(folder: Path, features: str, rows: int) -> pd.DataFrame:
    images = load_dataset(folder)
    chosen = np.random.default_rng(0).permutation(len(images))[:rows]
    x = create_features(features).extract([images.paths[row].read_bytes() for row in chosen])
    return pd.DataFrame(x).add_prefix("x").assign(label=images.labels[chosen], group=images.groups[chosen])


TASKS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "svm/patterns": lambda data: patterns(data, 900),
    "svm/tiles": lambda data: tiles(data / "paveseg-patterns", "patterns+dark-lines", 640),
    "lightgbm/patterns": lambda data: patterns(data, 360),
    "lightgbm/cancer": lambda data: table(*datasets.load_breast_cancer(return_X_y=True), 569),
    "mlp/digits": lambda data: table(*datasets.load_digits(return_X_y=True), 400),
    "mlp/tiles": lambda data: tiles(data / "paveseg-sealed", "sealed", 400),
}
