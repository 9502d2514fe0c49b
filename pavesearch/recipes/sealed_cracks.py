"""Cracks, sealed cracks and sound pavement: an SVM tuned by a salp swarm (Hoang et al. 2022)."""

from pavesearch.data import Dataset
from pavesearch.recipes.recipe import Recipe
from pavesearch.search import Float
from pavesearch.study.arms import Arm, Stage
from pavesearch.study.settings import Protocol

FEATURES = "sealed"
COLUMNS = 28

# Our choices: the swarm, and the ranges of C and of the kernel's width σ, with gamma = 1 / (2σ²).
SALPS, ITERATIONS = 20, 100
NARROWEST, WIDEST = 0.1, 100
SVM_SPACE = {
    "C": Float(0.01, 1000, log=True),
    "relative_gamma": Float(COLUMNS / (2 * WIDEST**2), COLUMNS / (2 * NARROWEST**2), log=True),
}

SVM = Stage("svm:multiclass=ovr,balanced=false", f"ssa:population={SALPS}", space=SVM_SPACE)
FOREST = Stage("forest:balanced=false", published={"trees": 50})
MLP = Stage(
    "mlp:layers=1,balanced=false",
    published={
        "units": 22,  # two thirds of the columns, plus the classes
        "activation": "logistic",
        "l2": 0,
        "epochs": 1000,
        "patience": None,
        "batch_size": 8,
    },
)
CNN = Stage(
    "cnn:balanced=false",
    published={
        "width": 36,
        "depth": 4,
        "epochs": 3000,
        "batch_size": 8,
        "schedule": "constant",
        "augmentation": "none",
    },
)


def arms(dataset: Dataset) -> list[Arm]:
    features = FEATURES if dataset.kind == "images" else None
    return [
        Arm("svm", [SVM], features),
        Arm("forest", [FOREST], features),
        Arm("mlp", [MLP], features),
        *([Arm("cnn", [CNN])] if features else []),
    ]


RECIPE = Recipe(
    Protocol(budget=SALPS * ITERATIONS, repeats=20, test_size=0.1, metric="informedness"), arms, FEATURES
)
