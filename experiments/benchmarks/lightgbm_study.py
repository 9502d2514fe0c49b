"""What a LightGBM study costs beyond its fits, as a whole command on all cores.

python experiments/benchmarks/lightgbm_study.py TABLE [--budget 20] [--repeats 2] [--out DIR]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

# The built-in model, noting the CPU time of everything that it does.
TIMED_MODEL = """
import time
from pavesearch.models.lightgbm import LightGbm

def timed(method):
    def run(self, *arguments):
        began = time.thread_time()
        result = method(MODEL, *arguments)
        with open({log!r}, "a") as log:
            print(time.thread_time() - began, file=log)
        return result
    return run

MODEL = LightGbm()

class Timed(LightGbm):
    prepare, validate, fit = map(timed, (LightGbm.prepare, LightGbm.validate, LightGbm.fit))
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table")
parser.add_argument("--budget", default="20")
parser.add_argument("--repeats", default="2")
parser.add_argument("--out")
args = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    log, model, out = (
        Path(scratch, "seconds"),
        Path(scratch, "timed.py"),
        Path(args.out or f"{scratch}/study"),
    )
    model.write_text(TIMED_MODEL.format(log=str(log)))
    flags = [
        f"--models={model}:Timed",
        f"--budget={args.budget}",
        f"--repeats={args.repeats}",
        f"--out={out}",
    ]
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "pavesearch", "run", args.table, *flags], check=True)
    seconds = time.perf_counter() - began
    fitting = pd.read_csv(log, header=None)[0].sum() / os.cpu_count()
print(f"Whole command {seconds:.1f} s; the fits' CPU time per core {fitting:.1f} s")
print(f"Overhead: {seconds / fitting - 1:.1%}")
