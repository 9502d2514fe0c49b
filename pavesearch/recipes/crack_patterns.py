"""Crack patterns: LightGBM against a deep network, an SVM and a CNN (Hoang and Nguyen 2023)."""

from dataclasses import replace

from pavesearch.data import Dataset
from pavesearch.recipes import sealed_cracks
from pavesearch.recipes.recipe import Recipe
from pavesearch.search import Float
from pavesearch.study.arms import Arm, Stage
from pavesearch.study.settings import Protocol

FEATURES = "patterns"
COLUMNS = 28

LIGHTGBM = Stage(
    "lightgbm:balanced=false",
    # The rate and the two penalties are in the authors' script, not in the paper.
    published={
        "num_leaves": 21,
        "num_iterations": 100,
        "max_depth": 6,
        "learning_rate": 0.1,
        "lambda_l1": 1,
        "lambda_l2": 1,
    },
)
MLP = Stage(
    "mlp:balanced=false",
    published={"layers": 4, "units": 40, "activation": "relu", "epochs": 500, "batch_size": 200},
)
SVM = Stage(
    "svm:balanced=false",
    "grid",
    space={"C": Float(0.1, 1000, log=True), "relative_gamma": Float(COLUMNS / 1000, COLUMNS, log=True)},
)
# The layer sizes are our choice: those of the same authors' earlier network.
CNN = replace(
    sealed_cracks.CNN,
    published={**sealed_cracks.CNN.published, "epochs": 5000, "batch_size": 64, "patience": 50},
)


def arms(dataset: Dataset) -> list[Arm]:
    features = FEATURES if dataset.kind == "images" else None
    return [
        Arm("lightgbm", [LIGHTGBM], features),
        Arm("mlp", [MLP], features),
        Arm("svm", [SVM], features),
        *([Arm("cnn", [CNN])] if features else []),
    ]


RECIPE = Recipe(Protocol(budget=49, repeats=20, test_size=0.3, metric="accuracy"), arms, FEATURES)
