"""Thousands of five-fold SVM evaluations on 300 rows: pavesearch beside Optuna and Ray Tune, on all cores.

python experiments/benchmarks/svm_study.py [--table FILE] [--runs 40] [--tune-trials 1000]

Every contender searches the same space by accuracy on 90/10 splits, 100 evaluations a run.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from whole_command import timed

BUDGET, CORES = 100, os.cpu_count()
C_RANGE, GAMMA_RANGE = (0.1, 1000), (0.01 / 28, 10 / 28)
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def classifier(c, gamma):
    import sklearn
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    return make_pipeline(StandardScaler(), SVC(C=c, gamma=gamma))


def split(table, seed):
    from sklearn.model_selection import train_test_split

    rows = np.loadtxt(table, delimiter=",", skiprows=1)
    return train_test_split(rows[:, :-1], rows[:, -1], test_size=0.1, stratify=rows[:, -1], random_state=seed)


def optuna_run(table, sampler, seed):
    """One search and its test. Returns the accuracy, and when the search began and ended."""
    import optuna
    from sklearn.model_selection import cross_val_score

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    x, x_test, y, y_test = split(table, seed)

    def objective(trial):
        c, gamma = (
            trial.suggest_float("c", *C_RANGE, log=True),
            trial.suggest_float("gamma", *GAMMA_RANGE, log=True),
        )
        return cross_val_score(classifier(c, gamma), x, y, cv=5).mean()

    began = time.time()
    study = optuna.create_study(direction="maximize", sampler=getattr(optuna.samplers, sampler)(seed=seed))
    study.optimize(objective, n_trials=BUDGET)
    return classifier(**study.best_params).fit(x, y).score(x_test, y_test), began, time.time()


def optuna_runs(table, sampler, runs):
    with ProcessPoolExecutor(CORES) as pool:
        return np.array(list(pool.map(optuna_run, [table] * runs, [sampler] * runs, range(runs))))


def tune_rate(table, trials, storage):
    """Ray Tune at its fastest: reused actors, a class trainable, no loggers, no checkpoints."""
    from ray import tune
    from sklearn.model_selection import cross_val_score

    class Trainable(tune.Trainable):
        def setup(self, config, x, y):
            self.x, self.y = x, y

        def step(self):
            score = cross_val_score(classifier(**self.config), self.x, self.y, cv=5).mean()
            return {"score": score, "ended": time.time(), "done": True}

        def reset_config(self, new_config):
            return True

    os.environ.update(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", TUNE_GLOBAL_CHECKPOINT_S="100000")
    x, _, y, _ = split(table, 0)
    results = tune.Tuner(
        tune.with_parameters(Trainable, x=x, y=y),
        param_space={"c": tune.loguniform(*C_RANGE), "gamma": tune.loguniform(*GAMMA_RANGE)},
        tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True, max_concurrent_trials=2 * CORES),
        run_config=tune.RunConfig(
            storage_path=storage, verbose=0, checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False)
        ),
    ).fit()
    assert results.num_errors == 0
    return (trials - 1) / np.ptp([result.metrics["ended"] for result in results])


def rates_on_ray(table, runs, tune_trials, folder):
    began = time.perf_counter()
    from pavesearch import Study
    from pavesearch.cluster.connect import connected

    settings = {"models": "svm:balanced=false", "searchers": "ssa", "metric": "accuracy", "test_size": 0.1}
    with connected("local"):
        Study(table, **settings, budget=8, repeats=CORES, seed=1, out=folder / "warm").run(quiet=True)
        start_up, began = time.perf_counter() - began, time.time()
        study = Study(table, **settings, budget=BUDGET, repeats=runs, out=folder / "ssa").run(quiet=True)
        seconds = max(path.stat().st_mtime for path in (study.path / "runs").iterdir()) - began
        return start_up, study.results["distinct"].sum() / seconds, tune_rate(table, tune_trials, str(folder))


def write_table(source, path):
    if source:
        rows = np.loadtxt(source, delimiter=",", skiprows=1)[:, 1:]
        rows = np.random.default_rng(0).permutation(rows[rows[:, -1] < 3])[:300]
    else:
        from sklearn.datasets import make_classification

        rows = np.column_stack(make_classification(300, 28, n_informative=10, n_classes=3, random_state=0))
    header = ",".join([*(f"x{column}" for column in range(28)), "label"])
    np.savetxt(path, rows, fmt="%.9g", delimiter=",", header=header, comments="")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", help="Hoang and Nguyen's table; without it the rows are generated")
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--tune-trials", type=int, default=1000, help="Tune's rate falls as trials pile up")
    parser.add_argument("--only-tpe", action="store_true", help="be the peer's whole command")
    args = parser.parse_args()
    os.environ.update(ONE_THREAD)
    if args.only_tpe:
        print(optuna_runs(args.table, "TPESampler", args.runs)[:, 0].mean())
        return

    import pandas as pd

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_table(args.table, table := folder / "table.csv")
        _, began, ended = optuna_runs(table, "RandomSampler", args.runs).T
        optuna = args.runs * BUDGET / (ended.max() - began.min())
        start_up, ours, tune = rates_on_ray(table, args.runs, args.tune_trials, folder)
        print(
            f"Distinct evaluations per second: pavesearch SSA {ours:.0f} (start-up apart: {start_up:.1f} s)"
        )
        print(f"  Ray Tune {tune:.1f}: {ours / tune:.1f}x")
        print(f"  Optuna, random sampler {optuna:.0f}: {ours / optuna:.1f}x")

        theirs, accuracy = timed(
            sys.executable, __file__, "--only-tpe", "--table", table, "--runs", args.runs
        )
        flags = ["--models=svm:balanced=false", "--metric=accuracy", "--test-size=0.1", f"--budget={BUDGET}"]
        flags += ["--searchers=ssa,woa,aheo,optuna", f"--repeats={args.runs // 4}", "--out", folder / "whole"]
        whole, _ = timed(sys.executable, "-m", "pavesearch", "run", table, *flags)
        own_accuracy = pd.read_csv(folder / "whole/results.csv")["accuracy"].mean()
        print(f"Whole command: pavesearch {whole:.1f} s (test accuracy {own_accuracy:.3f})")
        print(f"  Optuna, TPE {theirs:.1f} s (test accuracy {float(accuracy):.3f}): {theirs / whole:.2f}x")


if __name__ == "__main__":
    main()
