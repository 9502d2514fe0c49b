"""Evaluations per second of `minimize` against mealpy: a shifted sphere, 10 dimensions, 50 agents.

    python experiments/benchmarks/minimize.py PYTHON_WITH_MEALPY

mealpy pins an old NumPy, so it runs in its own environment. It scores one point at a time, and its rules
differ in details (greedy selection), so the errors are printed side by side and are not expected to be equal.
"""

import json
import subprocess
import sys
import time

import numpy as np

DIMENSIONS, AGENTS, BUDGET, SEEDS = 10, 50, 5000, 7
SHIFT = np.linspace(-60, 70, DIMENSIONS)


def sphere(x):
    z = x - SHIFT
    return z @ z if z.ndim == 1 else (z * z).sum(axis=1)


def run_mealpy(name, seed):
    from mealpy import SSO, WOA, FloatVar

    model = {"ssa": SSO.OriginalSSO, "woa": WOA.OriginalWOA}[name](BUDGET // AGENTS - 1, AGENTS)
    bounds = FloatVar(lb=[-100] * DIMENSIONS, ub=[100] * DIMENSIONS)
    best = model.solve({"obj_func": sphere, "bounds": bounds, "minmax": "min", "log_to": None}, seed=seed)
    return best.solution, best.target.fitness, model.nfe_counter


def run_ours(name, seed, vectorized):
    from pavesearch.search.minimize import minimize

    best = minimize(
        sphere, [(-100, 100)] * DIMENSIONS, f"{name}:population={AGENTS}", BUDGET, seed, vectorized
    )
    return best.x, best.fun, best.nfev


def measure(run, name, *options):
    """The median rate, in evaluations per CPU second, and the median error."""
    run(name, 0, *options)
    rates, errors = [], []
    for seed in range(SEEDS):
        started = time.process_time()
        x, value, evaluations = run(name, seed, *options)
        rates.append(evaluations / (time.process_time() - started))
        errors.append(value)
        assert np.isclose(sphere(x), value) and abs(evaluations - BUDGET) <= AGENTS
    return float(np.median(rates)), float(np.median(errors))


def compare(python):
    for name in ("ssa", "woa"):
        peer_rate, peer_error = json.loads(subprocess.check_output([python, __file__, "--peer", name]))
        print(f"{name} mealpy      {peer_rate:10,.0f}/s  error {peer_error:.2g}")
        for label, vectorized in (("vectorized", True), ("per point", False)):
            rate, error = measure(run_ours, name, vectorized)
            print(f"{name} {label:11} {rate:10,.0f}/s  error {error:.2g}  {rate / peer_rate:.1f}x")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--peer", name]:
            print(json.dumps(measure(run_mealpy, name)))
        case [python]:
            compare(python)
        case _:
            sys.exit(__doc__)
