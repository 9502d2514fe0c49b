"""The wall time and CPU time of every command, start-up included, on small generated inputs.

    python experiments/benchmarks/commands.py [WORD ...]

With words, only the lines that hold one of them are timed. "Cold" is the first use after installing, when
Numba has compiled nothing yet. A first trial is timed until its result is in the journal, and its study is
then interrupted. CPU time leaves out Ray's workers, which are not the command's own children.
"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from pavesearch.data.sample import write_sample

TABLE = "run table.csv --models svm --searchers ssa --budget 100 --repeats 4"
IMAGES = "run images --features patterns --models svm --searchers ssa,woa --budget 20 --repeats 3"
CODES = {"longitudinal": "D00", "transverse": "D10", "alligator": "D20", "diagonal": "D40"}
LOAD = "import pavesearch; model = pavesearch.load('images-study')"


def write_survey(folder, sample):
    """A photo with Pascal VOC boxes for each imagined photo of a generated sample, from its patches."""
    folder.mkdir()
    for name in sorted({path.stem.rpartition("-")[0] for path in sample.glob("*/*.jpg")}):
        patches = {path.parent.name: Image.open(path) for path in sorted(sample.glob(f"*/{name}-*.jpg"))}
        photo, boxes = np.tile(patches["non-crack"].resize((128, 128)), (4, 7, 1)), ""
        for left, (label, code) in zip(range(0, 896, 256), CODES.items(), strict=True):
            photo[:128, left : left + 128] = patches[label].resize((128, 128))
            edges = f"<xmin>{left}</xmin><ymin>0</ymin><xmax>{left + 128}</xmax><ymax>128</ymax>"
            boxes += f"<object><name>{code}</name><bndbox>{edges}</bndbox></object>"
        stem = name.replace("generated_", "street")
        Image.fromarray(photo).save(folder / f"{stem}.jpg")
        (folder / f"{stem}.xml").write_text(f"<annotation>{boxes}</annotation>")


def write_inputs():
    write_sample("images", photos=20)
    write_survey(Path("photos"), Path("images"))
    generator, labels = np.random.default_rng(0), np.arange(600) % 3
    x = generator.normal(size=(600, 20)) + 0.5 * generator.normal(size=(3, 20))[labels]
    pd.DataFrame(x).add_prefix("x").assign(label=labels).to_csv("table.csv", index=False)
    Image.open(min(Path("photos").glob("*.jpg"))).resize((2048, 1536)).save("large.jpg")


def start(arguments, **variables):
    return subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | variables,
    )


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def whole(arguments, status=0):
    began, cpu = time.perf_counter(), children_cpu()
    process = start(arguments)
    complaint = process.communicate()[1]
    if process.returncode != status:
        sys.exit(complaint)
    return f"{time.perf_counter() - began:6.2f} {children_cpu() - cpu:6.2f}"


def command(line, status=0):
    return whole(["-m", "pavesearch", *line.split()], status)


def first_trial(line, *, cold=False):
    with tempfile.TemporaryDirectory() as scratch:
        journal, began = Path(scratch, "study", "journal.jsonl"), time.perf_counter()
        arguments = [*line.split(), "--out", str(journal.parent), "--cache", f"{scratch}/features"]
        process = start(["-m", "pavesearch", *arguments], **({"NUMBA_CACHE_DIR": scratch} if cold else {}))
        while not (journal.exists() and journal.stat().st_size):
            if process.poll() is not None:
                sys.exit(process.communicate()[1])
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        process.send_signal(signal.SIGINT)
        process.communicate()
    return f"{seconds:6.2f}"


LINES = {
    "--help": lambda: command("run --help"),
    "usage error": lambda: command("run --budget many", status=2),
    "cut, 20 photos": lambda: command("cut photos --out patches"),
    "inspect, 200 images": lambda: command("inspect images"),
    "inspect, 600 rows": lambda: command("inspect table.csv"),
    "first trial, table, cold": lambda: first_trial(TABLE, cold=True),
    "first trial, table": lambda: first_trial(TABLE),
    "first trial, images, cold": lambda: first_trial(IMAGES, cold=True),
    "first trial, images": lambda: first_trial(IMAGES),
    "run, table, 400 trials": lambda: command(f"{TABLE} --out table-study"),
    "run, images, 120 trials": lambda: command(f"{IMAGES} --out new-study --cache new-cache"),
    "rerun, finished": lambda: command(f"{IMAGES} --out images-study"),
    "report": lambda: command("report images-study"),
    "features, 200 images": lambda: command("features images --features patterns --out x.csv --cache x"),
    "predict, 200 patches": lambda: command("predict images-study images --out patches.csv"),
    "predict, 3 megapixels": lambda: command("predict images-study large.jpg --out photo.csv"),
    "evaluate, 200 patches": lambda: command("evaluate images-study images"),
    "bench, 8 functions": lambda: command("bench classic --searchers ssa,woa --repeats 3 --out bench"),
    "demo": lambda: command("demo --out demo"),
    "Python: import": lambda: whole(["-c", "import pavesearch"]),
    "Python: import Study": lambda: whole(["-c", "from pavesearch import Study"]),
    "Python: load": lambda: whole(["-c", LOAD]),
    "Python: load, predict": lambda: whole(["-c", f"{LOAD}; model.predict(['images'])"]),
}


def main(words):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["PAVESEARCH_CACHE"] = f"{scratch}/cache"
        write_inputs()
        command(f"{IMAGES} --out images-study")  # also compiles what the warm lines use
        print(f"{'Seconds':28} {'wall':>6} {'CPU':>6}")
        for title, measure in LINES.items():
            if not words or any(word in title for word in words):
                print(f"{title:28} {measure()}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
