"""The stored sample images, and what a feature set makes of one."""

import io
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd
from PIL import Image

from pavesearch.errors import InputError
from pavesearch.features import create_features
from pavesearch.models import create_model
from pavesearch.records.exhibits import read_album
from pavesearch.report import charts
from pavesearch.report.blocks import Block, Figure, Gallery, Note, Picture
from pavesearch.report.view import ArmView, StudyView

PICTURE_SIDE = 256
THUMBNAIL_SIDE = 128
DRAWS = 7

Made = TypeVar("Made")


def sample_rows(study: StudyView) -> list[int]:
    """The rows whose images the folder holds, by class."""
    return sorted(read_album(study.folder, "samples"), key=lambda row: (study.rows["labels"][row], row))


def _decoded(png: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))


def _jpeg(picture: np.ndarray, side: int) -> bytes:
    if picture.dtype != np.uint8 or picture.max() == 1:  # a response, or a mask of zeros and ones
        picture = picture.astype(float) - picture.min()
        picture = (255 * picture / (picture.max() or 1)).astype(np.uint8)
    image = Image.fromarray(picture)
    image.thumbnail((side, side))
    image.save(buffer := io.BytesIO(), "JPEG", quality=92)
    return buffer.getvalue()


def _built_in(create: Callable[[str], Made], spec: str) -> Made | None:
    """Whoever wrote the folder must not get to run code here, so a spec that names a file is never loaded."""
    try:
        return None if ".py" in spec else create(spec)
    except InputError:  # a function of the user's, or a name from another release
        return None


def _class_of(study: StudyView, row: int) -> str:
    return study.spec.data.classes[study.rows["labels"][row]]


def samples(study: StudyView) -> list[Block]:
    album = read_album(study.folder, "samples")
    pictures = [
        Picture(
            _jpeg(_decoded(album[row]), THUMBNAIL_SIDE), _class_of(study, row), str(study.rows["names"][row])
        )
        for row in sample_rows(study)
    ]
    return [Gallery("samples", "Samples", "Drawn at random from each class.", pictures)] if pictures else []


def feature_stages(study: StudyView, features: str, row: int) -> list[Block]:
    from pavesearch.features.preprocess import preprocess

    if not (feature_set := _built_in(create_features, features)):
        return [Note(f"{features} is not a built-in feature set, so its stages are not shown.")]
    image = _decoded(read_album(study.folder, "samples")[row])
    blocks: list[Block] = []
    for number, part in enumerate(feature_set.parts):
        stages = {"Image": image}
        if part.pretrained:
            preprocess(image, part.settings, stages)
        else:
            stages = part.pictures(image)
        subject = f"{part.spec} on a sample of {_class_of(study, row)}"
        caption = f"Computed from the stored copy of {study.rows['names'][row]}."
        caption += " What the pretrained network then does is not shown." if part.pretrained else ""
        pictures = [
            Picture(_jpeg(array, PICTURE_SIDE), name) for name, array in stages.items() if array.ndim > 1
        ]
        blocks.append(Gallery(f"stages-{row}-{number}", f"Stages of {subject}", caption, pictures))
        if profiles := {name: array for name, array in stages.items() if array.ndim == 1}:
            data = pd.concat(
                pd.DataFrame({"profile": name, "position": range(len(values)), "value": values})
                for name, values in profiles.items()
            )
            height = charts.number("value", zero=True) | {"stack": None}
            encoding = {"x": charts.number("position", nice=False), "y": height}
            colour = charts.CLASS_COLOURS[0]
            chart = charts.layer("area", encoding, interpolate="step", color=colour, opacity=0.7)
            spec = charts.small_multiples("profile", list(profiles), chart | {"height": 100}, free="xy")
            blocks.append(
                Figure(f"profiles-{row}-{number}", f"Profiles of {subject}", caption, data, spec, wide=True)
            )
    return blocks


def augmentation(arm: ArmView) -> list[Block]:
    """A stored sample as the arm's training changes it: in extra copies, or afresh for each epoch."""
    if not (rows := sample_rows(arm.study)):
        return []
    image = _decoded(read_album(arm.study.folder, "samples")[rows[0]])
    galleries: list[Block] = []
    kinds = {
        "copies": ("Augmented copies", _copies),
        "augmentation": ("Augmentation in training", _distorted),
    }
    for name, (title, change) in kinds.items():
        if variants := change(arm, image):
            pictures = [Picture(_jpeg(image, THUMBNAIL_SIDE), "Original")]
            pictures += [
                Picture(_jpeg(each, THUMBNAIL_SIDE), f"Draw {n}") for n, each in enumerate(variants, 1)
            ]
            galleries.append(Gallery(name, title, "Examples. Only training images are changed.", pictures))
    return galleries


def _copies(arm: ArmView, image: np.ndarray) -> list[np.ndarray]:
    if not arm.spec.copies or not (features := _built_in(create_features, arm.spec.features)):
        return []
    from pavesearch.features.preprocess import augment

    return [augment(image, copy + 1, features.parts[0].settings["upright"]) for copy in range(DRAWS)]


def _distorted(arm: ArmView, image: np.ndarray) -> list[np.ndarray]:
    model = _built_in(create_model, arm.spec.stages[0].model)
    if not model or not arm.runs:
        return []
    if (kind := model.complete(arm.runs[0].stages[0].params).get("augmentation", "none")) == "none":
        return []
    import torch

    from pavesearch.models.networks import augment, distort

    square = np.asarray(Image.fromarray(image).resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE)))
    draws = torch.rand(DRAWS, distort.DRAWS, generator=torch.Generator().manual_seed(0))
    changed = distort.distort(torch.tensor(np.stack([square] * DRAWS)), augment.AUGMENTATIONS[kind], draws)
    return list(changed.byte().numpy())
