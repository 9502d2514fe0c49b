"""Classifying whole photos against only decoding them, and the tiles against their labels where known.

python experiments/benchmarks/predict.py MODEL PHOTO...

PHOTO.tiles.csv, if it lies beside a photo, gives the `x`, `y` and `label` of its tiles.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import pavesearch
from pavesearch.data.images import decode_image
from pavesearch.predict.photos import Inspector, Tiling
from pavesearch.predict.survey import Survey

ROUNDS = 5


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def classify(inspector: Inspector, photo: Path, out: Path) -> None:
    """All that the command does for a photo: reading, decoding, tiles, overlay and tables."""
    survey = Survey(inspector, [photo], out)
    with survey.open():
        for chunk in survey.pending():
            survey.record(chunk, inspector.inspect(chunk))
        survey.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("photos", nargs="+", type=Path)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    inspector, checked = Inspector(pavesearch.load(options.model), Tiling()), []
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "tiles.csv")
        for photo in options.photos:
            encoded = photo.read_bytes()
            classify(inspector, photo, out)
            tiles, pixels = pd.read_csv(out), decode_image(encoded)
            boxes = tiles[["x", "y", "width", "height"]].to_numpy()
            cut = [pixels[y : y + height, x : x + width] for x, y, width, height in boxes]
            works = (
                (decode_image, encoded),
                (inspector.model.judge_tiles, cut),
                (classify, inspector, photo, out),
            )
            decoding, judging, whole = np.min(
                [[seconds(*work) for work in works] for _ in range(ROUNDS)], axis=0
            )
            print(
                f"{photo.name}: {len(tiles)} tiles, decoded in {decoding * 1e3:.0f} ms. Everything takes "
                f"{whole / decoding:.2f} times that; features and model alone {judging / decoding:.2f} times."
            )
            if (labels := photo.with_suffix(".tiles.csv")).exists():
                checked.append(pd.read_csv(labels).merge(tiles, "left", ["x", "y"], suffixes=("_true", "")))
    if checked:
        both = pd.concat(checked)
        assert both["label"].notna().all(), "the model's tiles are not the labelled ones"
        for name in sorted(set(both["label_true"])):
            true, flagged = both["label_true"] == name, both["label"] == name
            right = (true & flagged).sum()
            print(
                f"{name}: {true.sum()} of {len(both)} tiles, {flagged.sum()} flagged, {right} rightly; "
                f"precision {right / flagged.sum():.3f}, recall {right / true.sum():.3f}"
            )


if __name__ == "__main__":
    main()
