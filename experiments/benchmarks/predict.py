"""Classifying whole photos against only decoding them, and the tiles against their labels where known.

python experiments/benchmarks/predict.py MODEL PHOTO... [--rounds N]

PHOTO.tiles.csv, if it lies beside a photo, gives the `x`, `y` and `label` of its tiles. `--rounds 0` times
nothing, and prints only their precision and recall.
"""

import argparse
import shutil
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

SURVEY = 8  # copies of a photo


def seconds(clock: Callable[[], float], work: Callable[..., object], *arguments: object) -> float:
    began = clock()
    work(*arguments)
    return clock() - began


def classify(inspector: Inspector, photos: list[Path], out: Path) -> None:
    """All that the command does for photos: reading, decoding, tiles, overlay and tables."""
    survey = Survey(inspector, photos, out)
    with survey.open():
        survey.work_here()
        survey.finish()


def time_photo(inspector: Inspector, photo: Path, out: Path, rounds: int) -> str:
    encoded, times = photo.read_bytes(), []
    copies = [shutil.copyfile(photo, out.with_name(f"{number}{photo.suffix}")) for number in range(SURVEY)]
    for _ in range(rounds):
        decoding = seconds(time.process_time, decode_image, encoded)
        with threadpool_limits(1), using_threads(1):
            one_core = seconds(time.process_time, classify, replace(inspector, cpus=1), [photo], out)
        alone = seconds(time.perf_counter, classify, inspector, [photo], out)
        times.append(
            (decoding, one_core, alone, seconds(time.perf_counter, classify, inspector, copies, out))
        )
    decoding, one_core, alone, survey = np.min(times, axis=0)
    return (
        f"{photo.name}: decoded in {decoding * 1e3:.0f} ms. Times that: {one_core / decoding:.2f} on 1 core "
        f"(CPU time); on {cv2.getNumberOfCPUs()} cores (wall time) {alone / decoding:.2f} alone, and "
        f"{survey / SURVEY / decoding:.2f} in a survey of {SURVEY}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=5, help="of timing; the best counts")
    options = parser.parse_args()
    inspector, checked = Inspector(pavesearch.load(options.model), Tiling()), []
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "tiles.csv")
        for photo in options.photos:
            classify(inspector, [photo], out)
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
