"""CPU time for `auto` to reach the score that Optuna's TPE with `cross_val_score` has after 100 trials.

python experiments/benchmarks/auto.py DATA [--seeds 5] [--tasks NAME ...] [--keep FOLDER]
python experiments/benchmarks/auto.py DATA --rank auto,optuna,random,ssa,woa,aheo --tasks svm/patterns

DATA holds crack-patterns-table.csv and the image folders paveseg-patterns and paveseg-sealed. All contenders
get the same folds, space and metric (macro F1), and one thread. Linux only: it reads other processes' clocks.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import optuna
import pandas as pd
import psutil
from lightgbm import LGBMClassifier
from sklearn import datasets
from sklearn.metrics import f1_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from pavesearch import Study
from pavesearch.cluster.connect import connected
from pavesearch.data import load_dataset
from pavesearch.features import create_features
from pavesearch.hashing import derive_seed
from pavesearch.models import Fold, create_model
from pavesearch.records import TEST
from pavesearch.search import Choice, Float, Int, Search
from pavesearch.study.arms import Arm, Stage
from pavesearch.study.conduct import conduct
from pavesearch.study.display import make_console
from pavesearch.study.splits import draw_split

TRIALS, FOLDS, EPOCHS, BINS = 100, 3, 20, 31
ROUNDING = 1e-9
MODELS = {
    "svm": "svm:balanced=false",
    "lightgbm": f"lightgbm:balanced=false,max_bin={BINS}",
    "mlp": f"mlp:balanced=false,epochs={EPOCHS}",
}
# The models' own spaces, with fewer trees, layers and units.
SPACES = {
    "svm": {"C": Float(0.1, 1000, log=True), "relative_gamma": Float(0.01, 10, log=True)},
    "lightgbm": {
        "num_iterations": Int(10, 60, log=True),
        "learning_rate": Float(0.03, 0.3, log=True),
        "num_leaves": Int(4, 48, log=True),
        "min_data_in_leaf": Int(3, 50, log=True),
        "feature_fraction": Float(0.15, 1.0, log=True),
        "lambda_l2": Float(0.001, 10, log=True),
        "extra_trees": Choice([False, True]),
    },
    "mlp": {
        "layers": Int(1, 2),
        "units": Int(16, 64, log=True),
        "activation": Choice(["relu", "tanh"]),
        "learning_rate": Float(3e-4, 1e-2, log=True),
        "l2": Float(1e-5, 1, log=True),
    },
}
FLAML_LOW_COST = {
    "svm": {"C": 1.0},
    "lightgbm": {"num_iterations": 10, "num_leaves": 4},
    "mlp": {"layers": 1, "units": 16},
}


def table(x: np.ndarray, y: np.ndarray, rows: int) -> pd.DataFrame:
    return pd.DataFrame(x).add_prefix("x").assign(label=y).sample(min(rows, len(x)), random_state=0)


def patterns(data: Path, rows: int) -> pd.DataFrame:
    cells = np.loadtxt(data / "crack-patterns-table.csv", delimiter=",", skiprows=1)
    return table(cells[:, 1:-1], cells[:, -1].astype(int), rows)


def tiles(folder: Path, features: str, rows: int) -> pd.DataFrame:
    images = load_dataset(folder)
    chosen = np.random.default_rng(0).permutation(len(images))[:rows]
    x = create_features(features).extract([images.paths[row].read_bytes() for row in chosen])
    return pd.DataFrame(x).add_prefix("x").assign(label=images.labels[chosen], group=images.groups[chosen])


TASKS: dict[str, Callable[[Path], pd.DataFrame]] = {
    "svm/patterns": lambda data: patterns(data, 900),
    "svm/tiles": lambda data: tiles(data / "paveseg-patterns", "patterns+dark-lines", 640),
    "lightgbm/patterns": lambda data: patterns(data, 360),
    "lightgbm/cancer": lambda data: table(*datasets.load_breast_cancer(return_X_y=True), 569),
    "mlp/digits": lambda data: table(*datasets.load_digits(return_X_y=True), 400),
    "mlp/tiles": lambda data: tiles(data / "paveseg-sealed", "sealed", 400),
}


Run = dict[str, Any]  # its CPU seconds, and (seconds, CV score, test score) at each new best


class Step(NamedTuple):
    """A new best."""

    seconds: float
    score: float
    params: dict[str, Any]


class Trace:
    """A search's improvements against CPU time. It is over once it has matched or outlasted every rival."""

    def __init__(self, clock: Callable[[], float], rivals: Sequence[Run], imports: float) -> None:
        self.clock, self.rivals, self.began = clock, rivals, clock() - imports
        self.steps: list[Step] = []
        self.seconds, self.over = 0.0, False

    def note(self, score: float, params: dict[str, Any]) -> None:
        self.seconds = self.clock() - self.began
        if not self.steps or score > self.steps[-1].score + ROUNDING:
            self.steps.append(Step(self.seconds, float(score), dict(params)))
        self.over = bool(self.rivals) and all(
            self.seconds > rival["seconds"] or self.steps[-1].score >= best(rival) - ROUNDING
            for rival in self.rivals
        )

    def result(self, test: Callable[[dict[str, Any]], float]) -> dict[str, Any]:
        steps = [(step.seconds, step.score, test(step.params)) for step in self.steps]
        return {"seconds": self.seconds, "steps": steps}


@cache
def import_seconds(module: str) -> float:
    """Every contender pays for importing its sampler. None pays for the libraries that fit."""
    code = f"import numpy, time; t = time.process_time(); import {module}; print(time.process_time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(2))


def cluster_clock() -> Callable[[], float]:
    """CPU seconds of the driver and of every process of its Ray: workers, raylet and the rest."""
    clocks = [~child.pid << 3 | 2 for child in psutil.Process().children(recursive=True)]  # CPUCLOCK_SCHED
    last = dict.fromkeys(clocks, 0.0)

    def read() -> float:
        for clock in clocks:
            with suppress(OSError):
                last[clock] = time.clock_gettime(clock)
        return time.process_time() + sum(last.values())

    return read


@dataclass
class Contest:
    """One task and seed."""

    family: str
    frame: pd.DataFrame
    seed: int

    def study(self, searcher: str, budget: int, out: str) -> Study:
        arm = Arm(searcher, [Stage(MODELS[self.family], searcher, space=SPACES[self.family])])
        settings = {"budget": budget, "repeats": 1, "folds": FOLDS, "seed": self.seed, "out": out}
        return Study(self.frame, arms=[arm], label="label", **settings)

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        plan = self.study("random", 1, "unused").plan
        return plan.dataset.table, plan.dataset.labels, draw_split(plan.dataset, plan.spec, 0)

    def estimator(self, params: dict[str, Any]) -> Any:
        if self.family == "lightgbm":
            return LGBMClassifier(
                **params, max_bin=BINS, n_jobs=1, force_col_wise=True, verbose=-1, random_state=self.seed
            )
        if self.family == "svm":
            gamma = params["relative_gamma"] / self.rows[0].shape[1]
            return make_pipeline(StandardScaler(), SVC(C=params["C"], gamma=gamma))
        network = MLPClassifier(
            [params["units"]] * params["layers"],
            params["activation"],
            alpha=params["l2"],
            batch_size=64,
            learning_rate_init=params["learning_rate"],
            max_iter=EPOCHS,
            random_state=self.seed,
        )
        return make_pipeline(StandardScaler(), network)

    def library_cv(self, params: dict[str, Any]) -> float:
        x, y, fold_of = self.rows
        train = fold_of != TEST
        folds = PredefinedSplit(fold_of[train])
        return cross_val_score(
            self.estimator(params), x[train], y[train], cv=folds, scoring="f1_macro"
        ).mean()

    def library_test(self, params: dict[str, Any]) -> float:
        x, y, fold_of = self.rows
        test = fold_of == TEST
        predicted = self.estimator(params).fit(x[~test], y[~test]).predict(x[test])
        return f1_score(y[test], predicted, average="macro")

    def our_test(self, params: dict[str, Any]) -> float:
        (x, y, fold_of), model = self.rows, create_model(MODELS[self.family])
        train, seed = np.flatnonzero(fold_of != TEST), derive_seed(derive_seed(self.seed, 0), "all")
        fitted = model.fit(Fold(x, y, train, train[:0], y.max() + 1, seed), model.complete(params))
        return f1_score(y[fold_of == TEST], fitted.scores(x[fold_of == TEST]).argmax(axis=1), average="macro")

    def tpe(self) -> dict[str, Any]:
        def suggest(trial: optuna.Trial, name: str, domain: Any) -> Any:
            if isinstance(domain, Choice):
                return trial.suggest_categorical(name, domain.values)
            draw = trial.suggest_int if isinstance(domain, Int) else trial.suggest_float
            return draw(name, domain.low, domain.high, log=domain.log)

        def objective(trial: optuna.Trial) -> float:
            params = {name: suggest(trial, name, domain) for name, domain in SPACES[self.family].items()}
            trace.note(score := self.library_cv(params), params)
            return score

        self.library_cv({name: domain.levels(1)[0] for name, domain in SPACES[self.family].items()})  # warm
        trace = Trace(time.process_time, [], import_seconds("optuna"))
        sampler = optuna.samplers.TPESampler(seed=self.seed)
        optuna.create_study(direction="maximize", sampler=sampler).optimize(objective, TRIALS)
        return trace.result(self.library_test)

    def flaml(self, rival: Run) -> dict[str, Any]:
        from flaml import tune
        from flaml.tune.searcher import BlendSearch

        def converted(domain: Any) -> Any:
            if isinstance(domain, Choice):
                return tune.choice(list(domain.values))
            if isinstance(domain, Int):
                return (tune.lograndint if domain.log else tune.randint)(domain.low, domain.high + 1)
            return tune.loguniform(domain.low, domain.high)

        # FLAML's own import is mostly scikit-learn and LightGBM, so it pays only for the Optuna inside it.
        trace = Trace(time.process_time, [rival], import_seconds("optuna"))
        searcher = BlendSearch(
            "score",
            "max",
            {name: converted(domain) for name, domain in SPACES[self.family].items()},
            FLAML_LOW_COST[self.family],
            cost_attr="cpu",
            seed=self.seed,
        )
        asked = 0
        while not trace.over and trace.clock() - trace.began < rival["seconds"]:
            asked += 1
            if (params := searcher.suggest(str(asked))) is not None:
                began = time.process_time()
                trace.note(score := self.library_cv(params), params)
                result = {"score": score, "cpu": time.process_time() - began, "config": params}
                result |= {f"config/{name}": value for name, value in params.items()}
                searcher.on_trial_complete(str(asked), result)
        return trace.result(self.library_test)

    def ours(self, searcher: str, budget: int, rivals: Sequence[Run] = ()) -> Run:
        """A real study on Ray, timed from its first `ask`. A stopped trial is never told as the best."""
        ask, tell, asked, traces = Search.ask, Search.tell, [], []
        imports = import_seconds("optuna")

        def asking(search: Search) -> list[dict[str, Any]]:
            if not traces:
                traces.append(Trace(cluster_clock(), rivals, imports))
            asked[:] = [] if traces[0].over else ask(search)
            return list(asked)

        def telling(search: Search, scores: list[float]) -> None:
            tell(search, scores)
            traces[0].note(np.nanmax(scores), asked[np.nanargmax(scores)])

        with tempfile.TemporaryDirectory() as out, mock.patch.multiple(Search, ask=asking, tell=telling):
            study = self.study(searcher, budget, out)
            with study.folder.writing():
                conduct(
                    study.plan, study.folder, study.venue, make_console(quiet=True), command="", recipe=None
                )
        return traces[0].result(self.our_test)


def kept(path: Path, compute: Callable[..., Any], *args: Any) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute(*args)))
    return json.loads(path.read_text())


def best(run: dict[str, Any]) -> float:
    return run["steps"][-1][1]


def reach(run: dict[str, Any], rival: dict[str, Any]) -> tuple[float, float]:
    """The share of the rival's whole time that a run took to match its best, and the test score then.

    A run that has not matched it within that time takes for ever, and is tested on its best by then.
    """
    in_time = [step for step in run["steps"] if step[0] <= rival["seconds"]] or run["steps"][:1]
    for seconds, score, test in in_time:
        if score >= best(rival) - ROUNDING:
            return seconds / rival["seconds"], test
    return math.inf, in_time[-1][2]


def compete(contest: Contest, folder: Path) -> dict[str, float]:
    tpe = kept(folder / "tpe.json", contest.tpe)
    flaml = kept(folder / "flaml.json", contest.flaml, tpe)
    own = kept(folder / "optuna.json", contest.ours, "optuna", TRIALS)
    auto = kept(folder / "auto.json", contest.ours, "auto", 9 * TRIALS, [tpe, own])
    by_a_third = [step for step in auto["steps"] if step[0] <= tpe["seconds"] / 3] or auto["steps"][:1]
    return {
        "TPE s": tpe["seconds"],
        "TPE to its best": reach(tpe, tpe)[0],
        "auto": reach(auto, tpe)[0],
        "FLAML": reach(flaml, tpe)[0],
        "our optuna s": own["seconds"],
        "auto against it": reach(auto, own)[0],
        "CV gap at a third": max(step[1] for step in by_a_third) - best(tpe),
        "TPE test": reach(tpe, tpe)[1],
        "auto test": reach(auto, tpe)[1],
        "FLAML test": reach(flaml, tpe)[1],
    }


def report(runs: pd.DataFrame) -> None:
    summary = {name: "mean" if name.endswith("test") else "median" for name in runs.columns.drop("task")}
    rows = runs.groupby("task", sort=False).agg(summary)
    rows.loc["all runs"] = runs.agg(summary)
    print("Median share of the rival's CPU time for 100 trials; mean test scores.")
    print(rows.round(4).to_string())
    for name in ("auto", "FLAML", "auto against it"):
        third, whole = (runs[name] <= 1 / 3).sum(), (runs[name] <= 1).sum()
        print(f"{name}: of {len(runs)} runs, {third} within a third of the time and {whole} within all of it")
    gain = runs["auto test"] - runs["TPE test"]
    print(f"test score, auto less TPE: {gain.mean():+.4f}, standard error {gain.sem():.4f}")


def rank(contests: dict[Path, Contest], searchers: list[str], budget: int) -> None:
    runs = {
        name: [
            kept(folder / f"{name}-{budget}.json", each.ours, name, budget)
            for folder, each in contests.items()
        ]
        for name in searchers
    }
    scores = pd.DataFrame({name: map(best, own) for name, own in runs.items()}).round(9)
    columns = {
        "mean rank": scores.rank(axis=1, ascending=False).mean(),
        "CV score": scores.mean(),
        "test score": {
            name: statistics.mean(run["steps"][-1][2] for run in own) for name, own in runs.items()
        },
        "CPU s": {name: statistics.median(run["seconds"] for run in own) for name, own in runs.items()},
    }
    print(pd.DataFrame(columns).sort_values("mean rank").round(4).to_string())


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
