"""Classifying whole photos against only decoding them, and the tiles against their labels where known.

python experiments/benchmarks/predict.py MODEL PHOTO... [--rounds N]

PHOTO.tiles.csv, if it lies beside a photo, gives the `x`, `y` and `label` of its tiles. `--rounds 0` times
nothing, and prints only their precision and recall.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import pavesearch
from pavesearch.data.images import decode_image
from pavesearch.features.base import using_threads
from pavesearch.predict.photos import Inspector, Tiling
from pavesearch.predict.survey import Survey


def seconds(clock: Callable[[], float], work: Callable[..., object], *arguments: object) -> float:
    began = clock()
    work(*arguments)
    return clock() - began


def classify(inspector: Inspector, photo: Path, out: Path) -> None:
    """All that the command does for a photo: reading, decoding, tiles, overlay and tables."""
    survey = Survey(inspector, [photo], out)
    with survey.open():
        for chunk in survey.pending():
            survey.record(chunk, inspector.inspect(chunk))
        survey.finish()


def time_photo(inspector: Inspector, photo: Path, out: Path, rounds: int) -> str:
    encoded, times = photo.read_bytes(), []
    for _ in range(rounds):
        decoding = seconds(time.process_time, decode_image, encoded)
        with using_threads(1), threadpool_limits(1):
            one_core = seconds(time.process_time, classify, replace(inspector, cpus=1), photo, out)
        times.append((decoding, one_core, seconds(time.perf_counter, classify, inspector, photo, out)))
    decoding, one_core, wall = np.min(times, axis=0)
    return (
        f"{photo.name}: decoded in {decoding * 1e3:.0f} ms. Everything takes {wall / decoding:.2f} times "
        f"that on {cv2.getNumberOfCPUs()} cores (wall time), {one_core / decoding:.2f} on one (CPU time)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=7, help="of timing; the best counts")
    options = parser.parse_args()
    inspector, checked = Inspector(pavesearch.load(options.model), Tiling()), []
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "tiles.csv")
        for photo in options.photos:
            classify(inspector, photo, out)
            if (labels := photo.with_suffix(".tiles.csv")).exists():
                tiles = pd.read_csv(out)
                checked.append(pd.read_csv(labels).merge(tiles, "left", ["x", "y"], suffixes=("_true", "")))
            if options.rounds:
                print(time_photo(inspector, photo, out, options.rounds))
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
