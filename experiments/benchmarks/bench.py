"""The ridgelet paper's table, by `pavesearch bench` and by mealpy: whole commands, one process per core.

    python experiments/benchmarks/bench.py PYTHON_WITH_MEALPY [--repeats N] [--budget N] [--cpus N]

The table is CEC2019 and CEC2021, 20 runs of 5,000 evaluations, for the three of its optimizers that mealpy
has. mealpy pins an old NumPy, so it runs in its own environment, which also needs minionpy: both sides call
the same functions. Our time includes starting Ray twice, the centred runs and two reports. mealpy's rules
differ in details, so the errors are printed side by side and are not expected to be equal.
"""

import argparse
import csv
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

SUITES, OPTIMIZERS, AGENTS = ("cec2019", "cec2021"), ("hho", "gsk", "chio"), 50
# mealpy's HHO scores about this many points per agent and epoch, its dives included.
HHO_EVALUATIONS = 1.85
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def mealpy_run(case):
    from mealpy import CHIO, GSKA, HHO, FloatVar

    function, name, repeat, budget = case
    epochs = budget // AGENTS - 1
    if name == "hho":
        model = HHO.OriginalHHO(max(round(epochs / HHO_EVALUATIONS), 1), AGENTS)
    elif name == "gsk":
        model = GSKA.OriginalGSKA(epochs, AGENTS, pb=0.1, kf=0.5, kr=0.9, kg=min(10, 1 + epochs // 2))
    else:
        model = CHIO.OriginalCHIO(epochs, AGENTS, brr=0.01, max_age=min(100, 1 + epochs // 5))
    score = function._definition.evaluate  # without our checks of the input, which mealpy need not pay for
    problem = {
        "obj_func": lambda x: score(x[None])[0],
        "bounds": FloatVar(lb=function.lower, ub=function.upper),
        "minmax": "min",
        "log_to": None,
    }
    best = model.solve(problem, seed=repeat)
    assert np.isclose(function(best.solution[None])[0], best.target.fitness)
    return {
        "searcher": name,
        "error": best.target.fitness - function.optimum,
        "evaluations": model.nfe_counter,
    }


def mealpy_table(options):
    import mealpy  # noqa: F401  (loaded once, before the workers are forked)

    from pavesearch.search.functions import suite

    functions = [function for name in SUITES for function in suite(name)]
    cases = itertools.product(functions, OPTIMIZERS, range(options.repeats), [options.budget])
    with ProcessPoolExecutor(options.cpus) as pool:
        json.dump(list(pool.map(mealpy_run, cases)), sys.stdout)


def run_mealpy(python, sizes):
    variables = os.environ | ONE_THREAD | {"PYTHONPATH": str(Path(__file__).resolve().parents[2])}
    return json.loads(subprocess.check_output([python, __file__, "peer", *sizes], env=variables))


def run_ours(_, sizes):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in SUITES:
            command = [sys.executable, "-m", "pavesearch", "bench", name, "--searchers", ",".join(OPTIMIZERS)]
            subprocess.check_output([*command, *sizes, "--out", f"{scratch}/{name}"])
            rows += csv.DictReader(Path(scratch, name, "results.csv").read_text().splitlines())
    return rows


def compare(options):
    sizes, seconds = [f"--{name}={getattr(options, name)}" for name in ("repeats", "budget", "cpus")], {}
    for label, run in (("mealpy", run_mealpy), ("pavesearch", run_ours)):
        started = time.perf_counter()
        rows = run(options.python, sizes)
        seconds[label] = time.perf_counter() - started
        assert len(rows) == 20 * len(OPTIMIZERS) * options.repeats
        print(f"{label}: {len(rows):,} runs in {seconds[label]:.1f} s")
        for name in OPTIMIZERS:
            own = [(row["error"], row["evaluations"]) for row in rows if row["searcher"] == name]
            errors, evaluations = np.array(own, dtype=float).T
            typical = np.exp(np.log(errors.clip(min=1e-8)).mean())
            print(f"  {name:5} {evaluations.mean():6,.0f} evaluations, geometric mean error {typical:.3g}")
            assert abs(evaluations.mean() / options.budget - 1) < 0.1
    print(f"{seconds['mealpy'] / seconds['pavesearch']:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", metavar="PYTHON_WITH_MEALPY")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--budget", type=int, default=5000)
    parser.add_argument("--cpus", type=int, default=len(os.sched_getaffinity(0)))
    given = parser.parse_args()
    (mealpy_table if given.python == "peer" else compare)(given)
