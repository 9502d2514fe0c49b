"""A forest on ResNet-18's features, which whales select (Alshawabkeh et al. 2023)."""

from dataclasses import replace

from pavesearch.data import Dataset
from pavesearch.errors import InputError
from pavesearch.recipes.recipe import Recipe
from pavesearch.study.arms import Arm, Selection, Stage
from pavesearch.study.settings import Protocol

PICTURES = "pixels:size=224,sharpen=true"
WHALES, ITERATIONS = 20, 50  # the number of whales is our choice

NETWORK = Stage(
    "resnet18:augmentation=deep-features,schedule=constant,balanced=false",
    "grid",
    published={"rate": 1e-4, "epochs": 40, "batch_size": 32},
)
FOREST = Stage("forest:balanced=false")
# The first is the paper's. The second can drop nearly every column, so it gets less reward for that.
SELECTIONS = (Selection("sigmoid", weight=0.7), Selection("threshold", weight=0.99))


def arms(dataset: Dataset) -> list[Arm]:
    """All arms pose the same first stage, so a repeat searches and trains its network once."""
    if dataset.kind != "images":
        raise InputError(
            f"deep-features needs images, but {dataset.source} is a table. "
            "To select its columns, drop the recipe and give --select."
        )
    result = [Arm("resnet18", [NETWORK], PICTURES), Arm("resnet18 + forest", [NETWORK, FOREST], PICTURES)]
    for select in SELECTIONS:
        name = f"{select.transfer} selection"
        stages = [NETWORK, replace(FOREST, searcher=f"woa:population={WHALES}", select=select)]
        control = replace(FOREST, select=replace(select, control=True))
        result += [
            Arm(name, stages, PICTURES),
            Arm(f"{select.transfer}-size random mask", [*stages, control], PICTURES, seeded_as=name),
        ]
    return result


# One of six folds validates, so the parts are about 70, 15 and 15 percent.
PROTOCOL = Protocol(budget=WHALES * ITERATIONS, repeats=1, test_size=0.15, folds=6, metric="accuracy")
RECIPE = Recipe(PROTOCOL, arms, "resnet18:sharpen=true")
