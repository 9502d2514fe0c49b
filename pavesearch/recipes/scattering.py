"""Potholes and cracks: a small network on Hu moments of scattering masks (SciELO S0123-30332023000200006)."""

from pavesearch.data import Dataset
from pavesearch.recipes.recipe import Recipe
from pavesearch.search import Int
from pavesearch.study.arms import Arm, Stage
from pavesearch.study.settings import Protocol

FEATURES = "scattering"
SIZES = 20  # the paper tries 20 networks and keeps one of 14 units; that they run from 1 is our choice

MLP = Stage(
    "mlp:layers=1,activation=tanh,loss=mse,learning_rate=0.01,balanced=false",
    "grid",
    space={"units": Int(1, SIZES)},
    published={"units": 14},
)


def arms(dataset: Dataset) -> list[Arm]:
    return [Arm("mlp", [MLP], FEATURES if dataset.kind == "images" else None)]


RECIPE = Recipe(Protocol(budget=SIZES, repeats=1, test_size=0.2, metric="accuracy"), arms, FEATURES)
