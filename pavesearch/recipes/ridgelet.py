"""Concrete cracks: a ridgelet network whose weights are found by AHEO (Scientific Reports, 2025)."""

from pavesearch.data import Dataset
from pavesearch.recipes.recipe import Recipe
from pavesearch.study.arms import Arm, Stage
from pavesearch.study.settings import Protocol

# The paper names the filters and the augmentation. The inputs and every number are our choice.
FILTERS = "median=3,clahe=2"
UNFILTERED = "patterns:colour=false"
FILTERED = f"{UNFILTERED},{FILTERS}"
COPIES = 2
UNITS = 8
TRAINERS = ("aheo", "heoa", "adam", "hybrid")


def ridgelet(trainer: str, oversample: bool = True) -> list[Stage]:
    return [
        Stage(f"ridgelet:trainer={trainer},balanced=false", published={"units": UNITS}, oversample=oversample)
    ]


def network(name: str, size: int) -> Arm:
    stage = Stage(f"{name}:augmentation=ridgelet,balanced=false", oversample=True)
    return Arm(name, [stage], f"pixels:size={size},{FILTERS}")


def arms(dataset: Dataset) -> list[Arm]:
    aheo, natural_ratio = ridgelet("aheo"), ridgelet("aheo", oversample=False)
    if dataset.kind != "images":
        trainers = [Arm(trainer, ridgelet(trainer)) for trainer in TRAINERS]
        return [*trainers, Arm("aheo without preprocessing", natural_ratio)]
    return [
        *(Arm(trainer, ridgelet(trainer), FILTERED, copies=COPIES) for trainer in TRAINERS),
        # The paper drops all of these at once, which cannot tell the filters' part from the resampling's.
        Arm("aheo without filters", aheo, UNFILTERED, copies=COPIES),
        Arm("aheo without augmentation", aheo, FILTERED),
        Arm("aheo with filters only", natural_ratio, FILTERED),
        Arm("aheo without preprocessing", natural_ratio, UNFILTERED),
        network("cnn", 128),
        network("resnet18", 224),
    ]


# One of six folds validates an image network, so the parts are about 70, 15 and 15 percent.
RECIPE = Recipe(Protocol(repeats=1, test_size=0.15, folds=6), arms, FILTERED)
