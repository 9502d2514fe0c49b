"""What a study keeps of its data, so that its pages can show it without the dataset. All of it is bounded."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from pavesearch.records.files import file_stem, read_arrays, write_arrays
from pavesearch.records.folder import StudyFolder
from pavesearch.records.runs import Predictions

# Samples are PNG, so that feature stages can be computed from them; examples are JPEG thumbnails.
Album = Literal["samples", "examples"]

MISTAKES = 12
SUCCESSES = 12
SUMMARY = ["Minimum", "Mean", "Deviation", "Skewness", "Maximum"]


@dataclass(frozen=True)
class FeatureSample:
    """The columns of a feature set that ReliefF ranks highest, in their own order."""

    width: int  # of the whole set
    columns: np.ndarray
    weights: np.ndarray
    summary: np.ndarray  # (columns, SUMMARY), over all rows
    rows: np.ndarray  # the row numbers of `values`
    values: np.ndarray


@dataclass(frozen=True)
class Traits:
    """What should say nothing about the class, for a sample of the images."""

    rows: np.ndarray
    sizes: np.ndarray  # width, height
    colours: np.ndarray  # the means of red, green and blue


@dataclass(frozen=True)
class Example:
    """A test row, with its scores averaged over the repeats that tested it."""

    row: int
    truth: int
    predicted: int
    confidence: float


def album_path(folder: StudyFolder, album: Album) -> Path:
    return folder.path / "exhibits" / f"{album}.npz"


def read_album(folder: StudyFolder, album: Album) -> dict[int, bytes]:
    """Encoded images by row number. Empty for a table, or for a study shared without its exhibits."""
    path = album_path(folder, album)
    return {int(row): image.tobytes() for row, image in read_arrays(path).items()} if path.exists() else {}


def write_album(folder: StudyFolder, album: Album, images: Mapping[int, bytes]) -> None:
    arrays = {str(row): np.frombuffer(image, np.uint8) for row, image in images.items()}
    write_arrays(album_path(folder, album), **arrays)


def feature_sample_path(folder: StudyFolder, features: str) -> Path:
    return folder.path / "exhibits" / f"features-{file_stem(features)}.npz"


def read_feature_sample(folder: StudyFolder, features: str) -> FeatureSample | None:
    if not (path := feature_sample_path(folder, features)).exists():
        return None
    arrays = read_arrays(path)
    return FeatureSample(int(arrays.pop("width")), **arrays)


def write_feature_sample(folder: StudyFolder, features: str, sample: FeatureSample) -> None:
    write_arrays(feature_sample_path(folder, features), **asdict(sample))


def traits_path(folder: StudyFolder) -> Path:
    return folder.path / "exhibits" / "traits.npz"


def read_traits(folder: StudyFolder) -> Traits | None:
    return Traits(**read_arrays(path)) if (path := traits_path(folder)).exists() else None


def write_traits(folder: StudyFolder, traits: Traits) -> None:
    write_arrays(traits_path(folder), **asdict(traits))


def spread_over_classes(rows: np.ndarray, labels: np.ndarray, limit: int) -> np.ndarray:
    """Up to `limit` of `rows`: the first of each class, then the second of each, and so on."""
    places = np.empty(len(rows), int)
    for label in np.unique(labels[rows]):
        members = labels[rows] == label
        places[members] = np.arange(members.sum())
    return rows[np.argsort(places, kind="stable")[:limit]]


def confident_examples(
    predictions: Sequence[Predictions], labels: np.ndarray
) -> tuple[list[Example], list[Example]]:
    """An arm's most confident mistakes, and its most confident right answers in each class."""
    if not predictions:
        return [], []
    totals = np.zeros((len(labels), predictions[0].scores.shape[1]))
    for run in predictions:
        totals[run.rows] += run.scores
    tests = np.bincount(np.concatenate([run.rows for run in predictions]), minlength=len(labels))
    predicted, confidence = totals.argmax(axis=1), totals.max(axis=1) / tests.clip(min=1)
    rows = np.argsort(-confidence, kind="stable")
    rows = rows[tests[rows] > 0]
    wrong = predicted[rows] != labels[rows]

    def examples(chosen: np.ndarray) -> list[Example]:
        return [Example(int(i), int(labels[i]), int(predicted[i]), float(confidence[i])) for i in chosen]

    successes = examples(spread_over_classes(rows[~wrong], labels, SUCCESSES))
    return examples(rows[wrong][:MISTAKES]), sorted(successes, key=lambda example: example.truth)
