import io

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from pavesearch.data.dataset import Dataset
from pavesearch.records import exhibits
from pavesearch.records.folder import StudyFolder
from pavesearch.records.runs import Predictions
from pavesearch.report.blocks import Gallery
from pavesearch.report.sections import model
from pavesearch.report.view import StudyView
from pavesearch.study.exhibits import store_data_exhibits, store_mistakes, store_samples
from tests.report.studies import CLASSES, write_study


def dataset_of(labels, paths=()):
    rows = np.arange(len(labels))
    kind = "images" if paths else "table"
    return Dataset(
        source="", kind=kind, classes=CLASSES, labels=labels, names=[""] * len(rows), groups=rows, paths=paths
    )


def stored(path, labels, x, train):
    columns = [f"c{number}" for number in range(x.shape[1])]
    store_data_exhibits(StudyFolder(path), dataset_of(labels), "table", columns, x, train)
    return exhibits.read_feature_sample(StudyFolder(path), "table")


def test_a_wide_table_is_kept_as_its_best_columns_and_test_rows_do_not_rank_them(tmp_path):
    labels, train = np.arange(3000) % 3, np.arange(2000)
    x = np.random.default_rng(0).exponential(size=(3000, 200)).astype(np.float32)
    x[:, 150] += 5 * labels
    sample = stored(tmp_path / "a", labels, x, train)
    assert (sample.width, sample.values.shape) == (200, (2000, 64))
    best = sample.weights.argmax()
    assert sample.columns[best] == "c150"
    np.testing.assert_array_equal(sample.values[:, best], x[sample.rows, 150])
    column = x[:, 150].astype(float)
    expected = [column.min(), column.mean(), column.std(), stats.skew(column), column.max()]
    assert sample.summary[best] == pytest.approx(expected)

    x[2000:, 7] += 50 * labels[2000:]
    np.testing.assert_array_equal(stored(tmp_path / "b", labels, x, train).weights, sample.weights)


def test_missing_and_constant_columns_are_summarised(tmp_path):
    x = np.column_stack([np.full(9, np.nan), np.full(9, 0.1), [np.nan, *range(8)]])
    summary = stored(tmp_path, np.arange(9) % 3, x, np.arange(9)).summary
    assert np.isnan(summary[0]).all()
    assert summary[1] == pytest.approx([0.1, 0.1, 0, 0, 0.1]) and summary[2, 1] == 3.5


def test_examples_average_the_repeats_that_tested_a_row():
    runs = [
        Predictions(np.array([0, 1, 2]), np.array([[0.1, 0.9], [0.2, 0.8], [0.7, 0.3]])),
        Predictions(np.array([0, 3]), np.array([[0.7, 0.3], [0.95, 0.05]])),
    ]
    mistakes, successes = exhibits.confident_examples(runs, np.array([0, 1, 0, 1, 0]))
    assert [(e.row, e.predicted, round(e.confidence, 2)) for e in mistakes] == [(3, 0, 0.95), (0, 1, 0.6)]
    assert [example.row for example in successes] == [2, 1]


def test_small_copies_of_the_right_images_are_stored(tmp_path):
    folder = write_study(tmp_path / "study", budget=4)
    labels = folder.read_rows()["labels"]
    for label in range(3):
        Image.new("L", (600, 300), 100 * label).save(tmp_path / f"{label}.jpg")
    dataset = dataset_of(labels, [tmp_path / f"{label}.jpg" for label in labels])
    store_samples(folder, dataset)
    store_mistakes(folder, dataset)
    assert np.bincount(labels[list(exhibits.read_album(folder, "samples"))]).tolist() == [4, 4, 4]
    for album, size in [("samples", (256, 128)), ("examples", (128, 64))]:
        for row, encoded in exhibits.read_album(folder, album).items():
            image = Image.open(io.BytesIO(encoded))
            assert image.size == size and abs(image.getpixel((9, 9))[0] - 100 * labels[row]) < 3
    for arm in StudyView(folder.path).arms:
        assert [type(block) for block in model.examples(arm)] == [Gallery, Gallery]


def test_images_that_have_gone_cost_only_their_thumbnails(tmp_path):
    folder = write_study(tmp_path, budget=4)
    labels = folder.read_rows()["labels"]
    store_mistakes(folder, dataset_of(labels, [tmp_path / "gone.jpg"] * len(labels)))
    mistakes = model.examples(StudyView(tmp_path).arms[1])[0].data
    assert len(mistakes) == 12 and (mistakes["True class"] != mistakes["Predicted"]).all()
