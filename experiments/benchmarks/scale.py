"""Time and peak memory of whole commands, at the usual size and at ten times it. Linux only.

python experiments/benchmarks/scale.py [--jobs images rows trials] [--times 1 10] [--cpus N] [--keep FOLDER]

The data are generated once and kept in FOLDER: about 1 GB. Every study starts with an empty cache. Memory is
the proportional set size of the command and all its child processes, so a shared page counts once.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import psutil
import simplejpeg

IMAGES, ROWS, TRIALS = 5_600, 12_000, 2_000
SIDE, PATCHES_PER_PHOTO, CLASSES, COLUMNS = 256, 25, 4, 28
SEARCHERS, REPEATS = ("ssa", "woa", "aheo", "random"), 5
SAMPLING_SECONDS = 0.2
MOST_MEBIBYTES = 2048


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float
    cluster: bool


def measure(*arguments: object) -> Cost:
    began, peak, cluster = time.perf_counter(), 0, False
    cpu_seconds: dict[int, float] = {}
    command = psutil.Popen(
        [sys.executable, "-m", "pavesearch", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    while command.poll() is None:
        held = 0
        for process in (command, *command.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                held += process.memory_full_info().pss
                cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
                cluster |= process.name() == "raylet"
        peak = max(peak, held)
        time.sleep(SAMPLING_SECONDS)
    if command.returncode:
        sys.exit(f"pavesearch {arguments[0]} ended with status {command.returncode}.")
    return Cost(time.perf_counter() - began, sum(cpu_seconds.values()), peak / 2**20, cluster)


def write_images(folder: Path, count: int) -> None:
    """Grainy patches, of which all but the first class have a dark line in their class's direction."""
    rng = np.random.default_rng(0)
    grain = rng.integers(0, 24, (2 * SIDE, 2 * SIDE, 3), dtype=np.uint8)
    for label in range(CLASSES):
        (folder / f"class-{label}").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        label, (x, y) = number % CLASSES, rng.integers(SIDE, size=2).tolist()
        stones = cv2.resize(rng.integers(90, 170, (48, 48), dtype=np.uint8), (SIDE, SIDE))
        if label:
            angle = np.pi * (label / (CLASSES - 1) + rng.normal(0, 0.1))
            dx, dy = round(SIDE * np.cos(angle)), round(SIDE * np.sin(angle))
            cv2.line(stones, (x - dx, y - dy), (x + dx, y + dy), 50, 2)
        pixels = cv2.cvtColor(stones, cv2.COLOR_GRAY2RGB) + grain[y : y + SIDE, x : x + SIDE]
        photo, patch = divmod(number, PATCHES_PER_PHOTO)
        encoded = simplejpeg.encode_jpeg(pixels, quality=75, colorsubsampling="420")
        (folder / f"class-{label}/road{photo:05}-{patch}.jpg").write_bytes(encoded)


def write_table(path: Path, count: int) -> None:
    rng, labels = np.random.default_rng(0), np.arange(count) % CLASSES
    x = rng.normal(size=(count, COLUMNS)) + 0.3 * rng.normal(size=(CLASSES, COLUMNS))[labels]
    pd.DataFrame(x).add_prefix("x").assign(label=labels).to_csv(path, index=False, float_format="%.8g")


def kept(path: Path, write: Callable[[Path, int], None], count: int) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(partial := path.with_suffix(".partial"), count)
        partial.rename(path)
    return path


def study_of(job: str, size: int, keep: Path) -> tuple[Path, list[str]]:
    """The data, and the flags of `run`."""
    if job == "trials":
        budget = size // (len(SEARCHERS) * REPEATS)
        search = [f"--searchers={','.join(SEARCHERS)}", f"--budget={budget}", f"--repeats={REPEATS}"]
        return kept(keep / "rows-200.csv", write_table, 200), ["--models=svm", "--folds=3", *search]
    search = ["--models=logistic", "--searchers=random", "--budget=4", "--repeats=2"]
    if job == "rows":
        return kept(keep / f"rows-{size}.csv", write_table, size), search
    return kept(keep / f"images-{size}", write_images, size), ["--features=patterns", *search]


def main() -> None:
    usual = {"images": IMAGES, "rows": ROWS, "trials": TRIALS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=usual, default=list(usual))
    parser.add_argument("--times", nargs="+", type=int, default=[1, 10], help="multiples of the usual size")
    parser.add_argument("--cpus", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir(), "pavesearch-scale"))
    args = parser.parse_args()

    faults = []
    print(f"{'':16}{'command':10}{'seconds':>9}{'CPU s':>9}{'MiB':>7}")
    for job, size in ((job, times * usual[job]) for job in args.jobs for times in args.times):
        data, flags = study_of(job, size, args.keep)
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "study")
            run = ["run", data, *flags, f"--cpus={args.cpus}", f"--cache={scratch}/cache", f"--out={out}"]
            commands = {"inspect": ["inspect", data], "run": run, "run again": run, "report": ["report", out]}
            if job == "trials":
                del commands["inspect"]
            for name, arguments in commands.items():
                cost, what = measure(*arguments), f"{size:,} {job}"
                figures = f"{cost.seconds:9.1f}{cost.cpu_seconds:9.1f}{cost.mebibytes:7.0f}"
                print(f"{what:16}{name:10}{figures}", flush=True)
                if cost.cluster != (name == "run"):
                    faults.append(f"{what}: {name} started {'a' if cost.cluster else 'no'} cluster.")
                if cost.mebibytes > MOST_MEBIBYTES:
                    faults.append(f"{what}: {name} took more than {MOST_MEBIBYTES:,} MiB.")
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
