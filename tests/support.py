"""Small data, models that misbehave on request, and ways to run the command line."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from pavesearch.models import Fitted, Model
from pavesearch.search import Float


def blobs(rows=120, columns=4, classes=3, seed=0):
    generator = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    x = generator.normal(size=(rows, columns)) + generator.normal(size=(classes, columns))[labels]
    table = pd.DataFrame(x.round(6), columns=[f"x{column}" for column in range(columns)])
    return table.assign(label=[f"class {label}" for label in labels])


def untimed(table):
    return table.drop(columns="seconds")


def read_trials(folder):
    return untimed(pd.read_csv(Path(folder) / "trials.csv"))


class _Centroids(Fitted):
    def __init__(self, centres, stretch):
        self.centres, self.stretch = centres, stretch

    def scores(self, x):
        offsets = x[:, None, :] - self.centres
        offsets[:, :, 0] *= self.stretch
        closeness = 1 / (1 + (offsets**2).sum(axis=2))
        return closeness / closeness.sum(axis=1, keepdims=True)


class Probe(Model):
    """Nearest centroid. It can sleep, log each fit, and go wrong where `stretch` is above `fault_above`."""

    name = "probe"
    defaults = {"stretch": 1.0, "sleep": 0.0, "log": None, "fault": None, "fault_above": 0.0}
    domains = {"stretch": Float(0.1, 10, log=True)}

    def fit(self, fold, params):
        began = time.time()
        time.sleep(params["sleep"])
        centres = np.array(
            [fold.x[fold.train[fold.y[fold.train] == c]].mean(axis=0) for c in range(fold.classes)]
        )
        if params["log"]:
            with Path(params["log"]).open("a") as log:
                log.write(f"{os.getpid()},{began},{time.time()},{params['stretch']!r},{len(fold.valid)}\n")
        fault = params["fault"] if params["stretch"] > params["fault_above"] else None
        if fault == "raise":
            raise ArithmeticError("too stretched")
        if fault == "crash":
            os._exit(1)
        if fault == "hang":
            ctypes.PyDLL(None).sleep(600)  # holds the GIL, as native code may
        return _Centroids(centres * (np.nan if fault == "nan" else 1), params["stretch"])


PROBE = f"{__file__}:Probe"


def read_fits(log):
    return pd.read_csv(
        log, names=["pid", "began", "ended", "stretch", "valid"], converters={"stretch": float}
    )


def start_cli(*arguments, **options):
    command = [sys.executable, "-m", "pavesearch", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def run_cli(*arguments, status=0, **options):
    process = start_cli(*arguments, **options)
    out, err = process.communicate()
    assert process.returncode == status, out + err
    return out, err


def wait_until(condition, what="a condition", *, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def journalled(folder):
    journal = Path(folder) / "journal.jsonl"
    return journal.read_bytes().count(b"\n") if journal.exists() else 0


def forget_after(folder, keep):
    """Leave a study as a crash would have, in the middle of the line after its first `keep` trials."""
    for path in (folder / "runs").iterdir():
        path.unlink()
    lines = (folder / "journal.jsonl").read_text().splitlines(keepends=True)
    (folder / "journal.jsonl").write_text("".join(lines[:keep]) + lines[keep][:20])
