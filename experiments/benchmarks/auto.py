"""CPU time for `auto` to reach the score that Optuna's TPE with `cross_val_score` has after 100 trials.

python experiments/benchmarks/auto.py DATA [--seeds 5] [--tasks NAME ...] [--keep FOLDER]
python experiments/benchmarks/auto.py DATA --rank auto,optuna,random,ssa,woa,aheo --tasks svm/patterns

DATA holds crack-patterns-table.csv and the image folders paveseg-patterns and paveseg-sealed. All contenders
get the same folds, space and metric (macro F1), and one thread. Linux only: it reads other processes' clocks.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import optuna
import pandas as pd
from auto_contenders import Contest
from auto_results import compete, rank, report
from auto_tasks import TASKS
from threadpoolctl import threadpool_limits

from pavesearch.cluster.connect import connected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--keep", type=Path, help="keep each finished run here, and do not repeat it")
    parser.add_argument("--rank", help="compare these searchers at --budget trials each instead")
    parser.add_argument("--budget", type=int, default=50)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")

    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1), connected("local", cpus=1):
        keep, frames = args.keep or Path(scratch), {task: TASKS[task](args.data) for task in args.tasks}
        contests = {
            keep / task / str(seed): Contest(task.split("/")[0], frame, seed)
            for seed in range(args.seeds)
            for task, frame in frames.items()
        }
        for contest in list(contests.values())[: len(frames)]:
            contest.ours("random", 2)  # the worker starts, and loads the libraries that fit
        if args.rank:
            rank(contests, args.rank.split(","), args.budget)
            return
        runs = [
            {"task": folder.parent.relative_to(keep).as_posix(), **compete(contest, folder)}
            for folder, contest in contests.items()
        ]
    report(pd.DataFrame(runs))


if __name__ == "__main__":
    main()
