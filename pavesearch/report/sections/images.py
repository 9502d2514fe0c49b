"""The stored sample images, and what a feature set makes of one."""

import io

import numpy as np
import pandas as pd
from PIL import Image

from pavesearch.errors import InputError
from pavesearch.records.exhibits import read_album
from pavesearch.report import charts
from pavesearch.report.blocks import Block, Figure, Gallery, Note, Picture
from pavesearch.report.view import StudyView

PICTURE_SIDE = 256
THUMBNAIL_SIDE = 128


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
    """Computed now, from a stored sample. Whoever wrote the folder must not get to run code here."""
    from pavesearch.features import create_features
    from pavesearch.features.preprocess import preprocess

    not_built_in = [Note(f"{features} is not a built-in feature set, so its stages are not shown.")]
    if ".py" in features:
        return list(not_built_in)
    try:
        feature_set = create_features(features)
    except InputError:
        return list(not_built_in)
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
            encoding = {"x": charts.number("position", nice=False), "y": charts.number("value", zero=True)}
            colour = charts.CLASS_COLOURS[0]
            chart = charts.layer("area", encoding, interpolate="step", color=colour, opacity=0.7)
            spec = charts.small_multiples("profile", list(profiles), chart | {"height": 100}, free="xy")
            blocks.append(
                Figure(f"profiles-{row}-{number}", f"Profiles of {subject}", caption, data, spec, wide=True)
            )
    return blocks
