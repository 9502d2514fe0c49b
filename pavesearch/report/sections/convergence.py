"""How quickly each arm's search found its best score."""

from typing import Literal

import numpy as np
import pandas as pd

from pavesearch.report import charts
from pavesearch.report.blocks import Block, Figure
from pavesearch.report.comparison import Comparison, objective
from pavesearch.report.view import ArmView

Effort = Literal["evaluations", "seconds"]
POINTS = 120
SHORTEST_SECONDS = 1e-3
# The first few candidates are poor, and would flatten the rest of every curve.
CROPPED_SHARE = 0.05


def best_so_far(arm: ArmView, effort: Effort) -> pd.DataFrame:
    """Quartiles over repeats of the best score after each amount of effort."""
    trials = arm.trials(arm.searched_stage)
    finished = {run.repeat for run in arm.runs}
    curves = []
    for repeat, run in trials.groupby("repeat"):
        # A stopped trial's score covers only some of the folds.
        best = np.fmax.accumulate(np.where(run["status"] == "ok", run["score"], np.nan))
        seconds = np.where(run["repeated"], 0, run["seconds"]).cumsum().clip(min=SHORTEST_SECONDS)
        spent = seconds if effort == "seconds" else np.arange(1, len(run) + 1)
        if (scored := ~np.isnan(best)).any():
            curves.append((spent[scored], best[scored], repeat in finished))
    if not curves:
        return pd.DataFrame()
    first, last = max(spent[0] for spent, *_ in curves), max(spent[-1] for spent, *_ in curves)
    grid = (
        np.geomspace(first, last, POINTS) if effort == "seconds" else np.linspace(first, last, POINTS).round()
    )
    grid = np.unique(grid.clip(first, last))
    # A finished run keeps its best from then on; one still under way has no value there yet.
    scores = [
        np.where(done | (grid <= spent[-1]), best[np.searchsorted(spent, grid, "right") - 1], np.nan)
        for spent, best, done in curves
    ]
    lower, median, upper = np.nanquantile(scores, [0.25, 0.5, 0.75], axis=0)
    return pd.DataFrame({effort: grid, "lower": lower, "median": median, "upper": upper})


def convergence(comparison: Comparison, effort: Effort) -> list[Block]:
    # A control repeats another arm's search only to learn its size, and would hide that arm's curve.
    searching = {label: arm for label, arm in comparison.arms.items() if not arm.spec.is_control}
    curves = {label: best_so_far(arm, effort) for label, arm in searching.items()}
    curves = {label: curve for label, curve in curves.items() if len(curve)}
    if not curves:
        return []
    colours = {label: comparison.arms[label].colour for label in curves}
    end = max(curve[effort].iloc[-1] for curve in curves.values())
    floor = min(curve["lower"].iloc[int(CROPPED_SHARE * len(curve)) :].min() for curve in curves.values())
    ceiling = max(curve["upper"].max() for curve in curves.values())
    stages = {label: arm.spec.stages[arm.searched_stage] for label, arm in searching.items()}
    for label, curve in curves.items():
        curve["last"] = curve.index == curve.index[-1]
        if stages[label].searcher == "none":  # one evaluation, drawn as a level for the others to reach
            curves[label] = pd.concat([curve, curve.tail(1).assign(**{effort: end, "last": False})])
    data = pd.concat(
        [curve.assign(arm=label, colour=colours[label]) for label, curve in curves.items()], ignore_index=True
    )

    lines = charts.keyed_lines("arm", colours)
    margin = (ceiling - floor) / 20 or 0.01
    score = charts.number("median", "Best cross-validation score", domain=[floor - margin, ceiling + margin])
    x = charts.count(effort, "Evaluations", nice=False)
    if effort == "seconds":
        x = charts.number(effort, "Compute time (s)", type="log", nice=False)
    band = {
        "y": score | {"field": "lower"},
        "y2": {"field": "upper"},
        "fill": {"field": "colour", "type": "nominal", "scale": None},
    }
    hint = charts.tooltip("arm", **{effort: ",.4~r"}, median=".4f", lower=".4f", upper=".4f")
    ends = charts.layer("circle", {"y": score, "fill": band["fill"]}, where="datum.last", size=40, opacity=1)
    spec = {
        "height": 260,
        "encoding": {"x": x},
        "layer": [
            charts.layer("area", band, opacity=0.13, interpolate="step-after", clip=True),
            charts.layer("line", {"y": score, "tooltip": hint} | lines, interpolate="step-after", clip=True),
            ends,
        ],
    }
    caption = "Median and quartiles over repeats of the best score so far, up to the dot."
    if any(len(arm.spec.stages) > 1 for arm in searching.values()):
        caption += " An arm of several stages shows the last one that it searched."
    if len(set(map(objective, stages.values()))) > 1:
        caption += " These arms maximise different objectives, so their heights cannot be compared."
    title = f"Convergence by {'compute time' if effort == 'seconds' else effort}"
    return [Figure(f"convergence-{effort}", title, caption, data, spec)]
