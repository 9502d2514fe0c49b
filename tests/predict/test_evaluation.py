import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, recall_score

import pavesearch
from pavesearch.data import load_dataset
from pavesearch.data.sample import write_sample
from pavesearch.predict.evaluation import evaluate
from tests.predict.saving import write_model
from tests.support import blobs


def test_classes_are_mapped_merged_and_left_out(model_file, images, tmp_path, command):
    other, out = write_sample(tmp_path / "other", photos=5, seed=1), tmp_path / "metrics.csv"
    (other / "non-crack").rename(other / "sound")
    (other / "diagonal").rename(other / "pothole")
    assert "no class 'pothole', 'sound'" in command("evaluate", model_file, other, status=2).err

    linear = "longitudinal=linear,transverse=linear"
    flags = ["--map", f"sound=non-crack,pothole=,{linear}", "--merge", linear, "--out", out]
    shutil.copy(next(images.glob("alligator/*020*")), other / "alligator")
    assert (
        "1 of these 41 images were in the training data" in command("evaluate", model_file, other, *flags).err
    )

    names = {"sound": "non-crack", "longitudinal": "linear", "transverse": "linear"}
    found = pavesearch.load(model_file).predict(other)
    truth = found["path"].str.split("/").str[-2].replace(names)
    truth, predicted = truth[truth != "pothole"], found["label"].replace(names)[truth != "pothole"]
    metrics = pd.read_csv(out).fillna({"class": ""}).set_index(["class", "metric"])["value"]
    assert metrics["", "macro_f1"] == pytest.approx(f1_score(truth, predicted, average="macro"))
    assert metrics["linear", "recall"] == pytest.approx(
        recall_score(truth == "linear", predicted == "linear")
    )
    assert np.isnan(metrics["diagonal", "recall"])


def test_more_patches_of_the_same_photos_do_not_narrow_the_interval(tmp_path):
    table = blobs(rows=240, columns=2)
    model = pavesearch.load(write_model(tmp_path / "model", table[:120]))
    once = table[120:].assign(photo=[f"p{row // 2}" for row in range(120)])
    often = pd.concat([once.assign(x0=once["x0"] + 1e-6 * copy) for copy in range(9)])
    widths = []
    for data, groups in ((once, "photo"), (often, "photo"), (often.drop(columns="photo"), "none")):
        result = evaluate(model, load_dataset(data, groups=groups))
        assert not result.notices
        accuracy = result.metrics.iloc[0]
        assert accuracy["low"] < accuracy["value"] < accuracy["high"]
        widths.append(accuracy["high"] - accuracy["low"])
    assert widths[1] == pytest.approx(widths[0], rel=0.05)
    assert widths[2] < widths[0] / 2
    assert "20 of these 140 rows" in evaluate(model, load_dataset(table[100:])).notices[0]
