"""`--recipe best` beside its references, on the same five splits, with paired 95% intervals.

python experiments/benchmarks/accuracy.py DATA [--paper FEATURES] [--measure macro_f1] [--out DIR] [--gpus 0]

The references are the paper's features with a tuned SVM (on a table: the published LightGBM), frozen DINOv2
with a tuned logistic regression, and ResNet-18 fine-tuning where there is a GPU. On images they get tuned
thresholds too. `--measure` is a column of results.csv, or the name of a class for its F1.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from whole_command import timed

from pavesearch import Arm, Float, Stage, Study
from pavesearch.cluster.connect import has_gpu
from pavesearch.features import create_features
from pavesearch.recipes.best import EMBEDDINGS
from pavesearch.report.statistics import corrected_t_test

PUBLISHED_LIGHTGBM = "lightgbm:num_leaves=21,max_depth=6,lambda_l1=1,lambda_l2=1,balanced=false"


def references(dataset, paper, gpu):
    if dataset.kind == "table":
        return [Arm("published LightGBM", [Stage(PUBLISHED_LIGHTGBM)])]
    logistic = Stage("logistic", "grid", space={"C": Float(1e-3, 1, log=True)}, budget=7)
    arms = [Arm("dinov2 + logistic", [logistic], "dinov2")]
    arms += [Arm(f"{paper} + svm", [Stage("svm", "auto", budget=20)], paper)] if paper else []
    arms += [Arm("fine-tuned ResNet-18", [Stage("resnet18:rate=0.001")])] if gpu else []
    return [replace(arm, threshold="f1") for arm in arms]


def share_class_tokens(dataset, cache):
    """`dinov2` is the first columns of the recipe's embeddings, so no image needs a second pass."""
    tokens, digests = create_features("dinov2"), dataset.digests
    rows, missing = cache.read(create_features(EMBEDDINGS).key, digests)
    if not len(missing) and len(cache.read(tokens.key, digests)[1]):
        cache.write(tokens.key, digests, rows[:, : tokens.width])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--paper", metavar="FEATURES")
    parser.add_argument("--measure", default="macro_f1")
    parser.add_argument("--out", type=Path, default=Path("studies"))
    parser.add_argument("--gpus", type=float)
    parser.add_argument("--cpus", type=int)
    args = parser.parse_args()
    venue = {"out": args.out / f"{args.data.stem}-best", "gpus": args.gpus, "cpus": args.cpus}
    flags = [f"--{name}={value}" for name, value in venue.items() if value is not None]
    seconds, _ = timed(sys.executable, "-m", "pavesearch", "run", args.data, "--recipe=best", *flags)

    best = Study(args.data, recipe="best", **venue)
    dataset, ours = best.plan.dataset, best.plan.spec.arms[0].name
    if dataset.kind == "images":
        share_class_tokens(dataset, best.venue.row_cache)
    arms = references(dataset, args.paper, args.gpus != 0 and has_gpu(None))
    result = Study(args.data, arms=arms, keep=ours, **venue).run(quiet=True)
    table, column = result.results, args.measure
    if column in dataset.classes:
        table, column = result.classes[result.classes["class"] == column], "f1"
    scores, share = table.pivot(index="repeat", columns="arm", values=column), best.plan.spec.test_size

    print(f"{args.data.name}, {args.measure}. The recipe took {seconds / 60:.1f} minutes.")
    for arm, own in scores.items():
        line = f"  {arm:22} {own.mean():.4f} ± {own.std():.4f}"
        if arm != ours:
            gains = (scores[ours] - own).to_numpy()
            test = corrected_t_test(gains, share / (1 - share), share * len(dataset))
            line += f"   {ours} gains {gains.mean():+.4f} ± {test.margin:.4f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
