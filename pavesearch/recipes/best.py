"""The most accurate model that we know how to build: an ensemble across families, with tuned thresholds."""

from dataclasses import replace

from pavesearch.data import Dataset
from pavesearch.models import create_model
from pavesearch.recipes.recipe import Recipe
from pavesearch.search import Float
from pavesearch.study.arms import Arm, Stage
from pavesearch.study.settings import Protocol

EMBEDDINGS = "dinov2-layers"

# Thousands of correlated columns want a strong penalty and a wide kernel.
ON_IMAGES = [
    Stage("kernel-ridge", "auto"),
    Stage("svm", "auto", space={"C": Float(1, 30, log=True), "relative_gamma": Float(0.05, 1, log=True)}),
    Stage("logistic", "grid", space={"C": Float(1e-3, 0.03, log=True)}, budget=3),
    Stage("svm", "auto", features="texture"),
]
ON_TABLES = [
    Stage("mlp-ensemble"),
    Stage("lightgbm", "auto"),
    Stage("svm", "auto"),
    Stage("logistic", "auto"),
]


def arms(dataset: Dataset) -> list[Arm]:
    members, features = (ON_IMAGES, EMBEDDINGS) if dataset.kind == "images" else (ON_TABLES, None)
    # A model that would warn of the size of these data is left out.
    suited = [stage for stage in members if not create_model(stage.model).caution(len(dataset), 0)]
    return [Arm("best", suited, features, ensemble=True, threshold="f1")]


def gpu_arms(dataset: Dataset) -> list[Arm]:
    (arm,) = arms(dataset)
    if dataset.kind != "images":
        return [arm]
    return [replace(arm, name="best, fine-tuned", stages=[*arm.stages, Stage("dinov2")], seeded_as=arm.name)]


RECIPE = Recipe(Protocol(budget=10), arms, EMBEDDINGS, gpu_arms)
