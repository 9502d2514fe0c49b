"""Selecting among 512 features by WOA and a random forest: pavesearch beside mealpy and scikit-learn.

python experiments/benchmarks/selection.py PYTHON_WITH_MEALPY TABLE [--budget 200] [--repeats 8]

TABLE is what `pavesearch features IMAGES --features resnet18` writes. Both run as whole commands on all
cores, with the same splits, folds, forest size, transfer and fitness.
"""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from whole_command import timed

AGENTS, TREES, WEIGHT, FOLDS = 20, 100, 0.7, 2


def peer_run(file, repeat, budget):
    from mealpy import WOA, FloatVar
    from sklearn.ensemble import RandomForestClassifier

    data, known = np.load(file), {}
    x, y, fold_of = data["x"], data["y"], data["splits"][repeat]

    def accuracy(mask, train, checked):
        forest = RandomForestClassifier(TREES, random_state=repeat).fit(x[train][:, mask], y[train])
        return forest.score(x[checked][:, mask], y[checked])

    def fitness(position):
        mask = position > 0.5
        if mask.any() and mask.tobytes() not in known:
            scores = [
                accuracy(mask, (fold_of >= 0) & (fold_of != fold), fold_of == fold) for fold in range(FOLDS)
            ]
            known[mask.tobytes()] = WEIGHT * np.mean(scores) + (1 - WEIGHT) * (1 - mask.mean())
        return known.get(mask.tobytes(), 0)

    problem = {"obj_func": fitness, "bounds": FloatVar([0] * x.shape[1], [1] * x.shape[1]), "minmax": "max"}
    best = WOA.OriginalWOA(budget // AGENTS - 1, AGENTS).solve({**problem, "log_to": None}, seed=repeat)
    mask = best.solution > 0.5
    return accuracy(mask, fold_of >= 0, fold_of < 0), int(mask.sum()), len(known)


def describe(seconds, figures):
    accuracy, features, distinct = np.mean(figures, axis=0)
    # One search's count varies by about as much as its mean, so few repeats say little about it.
    errors = np.std(figures, axis=0, ddof=1) / np.sqrt(len(figures))
    return (
        f"{seconds:.1f} s, test accuracy {accuracy:.4f} ± {errors[0]:.4f}, "
        f"{features:.1f} ± {errors[1]:.1f} features, {distinct:.0f} masks"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("table")
    parser.add_argument("--budget", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=8)
    parser.add_argument("--be-peer", action="store_true")
    args = parser.parse_args()
    if args.be_peer:
        with ProcessPoolExecutor(os.cpu_count()) as pool:
            runs = [pool.submit(peer_run, args.table, repeat, args.budget) for repeat in range(args.repeats)]
            print(json.dumps([run.result() for run in runs]))
        return

    import pandas as pd

    from pavesearch.data import load_dataset
    from pavesearch.records.folder import StudyFolder

    with tempfile.TemporaryDirectory() as scratch:
        out, file = Path(scratch, "study"), Path(scratch, "data.npz")
        sizes = [f"--budget={args.budget}", f"--repeats={args.repeats}"]
        flags = [f"--models=forest:trees={TREES},balanced=false", f"--searchers=woa:population={AGENTS}"]
        flags += [
            f"--select=threshold:weight={WEIGHT}",
            f"--folds={FOLDS}",
            "--metric=accuracy",
            f"--out={out}",
        ]
        ours, _ = timed(sys.executable, "-m", "pavesearch", "run", args.table, *flags, *sizes)
        results = pd.read_csv(out / "results.csv").query("arm.str.endswith('selected')")
        print("pavesearch:", describe(ours, results[["accuracy", "feature_count", "distinct"]].to_numpy()))
        dataset = load_dataset(args.table)
        np.savez(file, x=dataset.table, y=dataset.labels, splits=StudyFolder(out).read_splits())
        theirs, output = timed(args.python, __file__, args.python, file, "--be-peer", *sizes)
        print(f"mealpy and scikit-learn: {describe(theirs, json.loads(output))}: {theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
