"""Running the contests of auto.py once each, and printing how they ended."""

import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from auto_contenders import Contest
from auto_tasks import TRIALS
from auto_timing import best, reach


def kept(path: Path, compute: Callable[..., Any], *args: Any) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute(*args)))
    return json.loads(path.read_text())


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
