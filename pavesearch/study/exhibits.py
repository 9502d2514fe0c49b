"""Putting a little of the data into the study folder, for its report and dashboard."""

import io
import logging
from collections.abc import Iterable

import numpy as np
from PIL import Image

from pavesearch.data.dataset import Dataset
from pavesearch.data.images import decode_image
from pavesearch.errors import InputError
from pavesearch.features.relieff import relieff
from pavesearch.records import exhibits
from pavesearch.records.folder import StudyFolder

log = logging.getLogger(__name__)

SAMPLES_PER_CLASS = 4
SAMPLES = 32
SAMPLE_SIDE = 256
THUMBNAIL_SIDE = 128
COLUMNS = 64
ROWS = 2000
# ReliefF's cost is the cells of its table times the rows that it scores.
RELIEFF_CELLS = 400_000
RELIEFF_SAMPLES = 200
RELIEFF_LEAST_ROWS = 100


def store_data_exhibits(
    folder: StudyFolder,
    dataset: Dataset,
    features: str,
    columns: list[str],
    x: np.ndarray,
    train_rows: np.ndarray,
) -> None:
    """Keep a feature set's ReliefF weights, from training rows only, and a sample of its best columns."""
    if exhibits.feature_sample_path(folder, features).exists():
        return
    labels, random = dataset.labels, np.random.default_rng(0)
    # The classes keep their ratio, which ReliefF weighs misses by; the first of each is always there.
    shuffled = random.permutation(train_rows)
    firsts = exhibits.spread_over_classes(shuffled, labels, len(dataset.classes))
    ranked_on = np.union1d(firsts, shuffled[: max(RELIEFF_LEAST_ROWS, RELIEFF_CELLS // x.shape[1])])
    weights = relieff(x[ranked_on], labels[ranked_on], samples=RELIEFF_SAMPLES)
    kept = np.sort(np.argsort(-weights, kind="stable")[:COLUMNS])
    table = x[: len(labels), kept]
    rows = exhibits.spread_over_classes(random.permutation(len(labels)), labels, ROWS)
    summary = np.array([_summary(column) for column in table.T])
    sample = exhibits.FeatureSample(
        x.shape[1], np.array(columns)[kept], weights[kept], summary, rows, table[rows]
    )
    exhibits.write_feature_sample(folder, features, sample)


def _summary(column: np.ndarray) -> list[float]:
    values = column[~np.isnan(column)].astype(float)
    if not len(values):
        return [np.nan] * len(exhibits.SUMMARY)
    centred, deviation = values - values.mean(), values.std()
    skewness = (centred * centred * centred).mean() / deviation**3 if np.ptp(values) else 0.0
    return [values.min(), values.mean(), deviation, skewness, values.max()]


def store_samples(folder: StudyFolder, dataset: Dataset) -> None:
    """Keep a few images of each class."""
    if dataset.kind != "images" or exhibits.album_path(folder, "samples").exists():
        return
    shuffled = np.random.default_rng(0).permutation(len(dataset.labels))
    limit = min(SAMPLES, SAMPLES_PER_CLASS * len(dataset.classes))
    rows = exhibits.spread_over_classes(shuffled, dataset.labels, limit).tolist()
    exhibits.write_album(folder, "samples", _shrunk(dataset, rows, SAMPLE_SIDE, "PNG"))


def store_mistakes(folder: StudyFolder, dataset: Dataset) -> None:
    """Keep thumbnails of each arm's most confident mistakes and right answers."""
    if dataset.kind != "images":
        return
    runs = sorted(folder.read_runs(), key=lambda run: run.repeat)
    rows: set[int] = set()
    for arm in {run.arm for run in runs}:
        predictions = [folder.read_predictions(arm, run.repeat) for run in runs if run.arm == arm]
        mistakes, successes = exhibits.confident_examples(predictions, dataset.labels)
        rows.update(example.row for example in mistakes + successes)
    exhibits.write_album(folder, "examples", _shrunk(dataset, sorted(rows), THUMBNAIL_SIDE, "JPEG"))


def _shrunk(dataset: Dataset, rows: Iterable[int], side: int, form: str) -> dict[int, bytes]:
    images = {}
    for row in rows:
        try:
            image = Image.fromarray(decode_image(dataset.paths[row].read_bytes(), longest_side=side))
        except (OSError, InputError) as error:
            # The file was readable when its features were cached, and no result depends on its thumbnail.
            log.warning("No thumbnail of %s: %s", dataset.names[row], error)
            continue
        image.thumbnail((side, side))
        image.save(buffer := io.BytesIO(), form, quality=90, compress_level=1)
        images[row] = buffer.getvalue()
    return images
