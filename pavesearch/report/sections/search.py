"""One stage of one arm: where its searcher looked, and what mattered."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pavesearch.report import charts
from pavesearch.report.blocks import Block, Figure, Note, Table
from pavesearch.report.statistics import main_effects, pareto_front
from pavesearch.report.view import ArmView
from pavesearch.report.wording import counted, setting, settings
from pavesearch.search.space import Choice, Float, Int, Number

KINDS: dict[str, Any] = {kind.kind: kind for kind in (Float, Int, Choice)}
KEPT = "columns kept"
# So that a page stays quick, a longer search is thinned evenly, keeping its best.
POINTS = 400
LINES = 150
IMPORTANCE_TRIALS = 4000
LEAST_IMPORTANCE_TRIALS = 20
BEST_TRIALS = 10
NEAR_BOUND = 0.02  # of the range
CAUSES = 20


def _best(trials: pd.DataFrame) -> int:
    """The best trial's place. One that a race stopped has a score from only some folds or epochs."""
    return int(np.where(trials["status"] == "ok", trials["score"], -np.inf).argmax())


def _thinned(trials: pd.DataFrame, limit: int) -> pd.DataFrame:
    if len(trials) <= limit:
        return trials
    spread = np.linspace(0, len(trials) - 1, limit).astype(int)
    return trials.iloc[np.union1d(spread, [_best(trials)])]


class Search:
    """The scored trials of a stage, in every repeat."""

    def __init__(self, arm: ArmView, stage: int) -> None:
        self.arm, self.stage, self.spec = arm, stage, arm.spec.stages[stage]
        self.subject = arm.spec.name + (f", stage {stage}" if len(arm.spec.stages) > 1 else "")
        self.subject += f" ({self.spec.model})" if arm.spec.ensemble else ""

    @cached_property
    def trials(self) -> pd.DataFrame:
        return self.arm.trials(self.stage).dropna(subset="score")

    @cached_property
    def domains(self) -> dict[str, Number | Choice]:
        """The parameters that varied. A mask appears as the number of columns that it keeps."""
        if self.spec.searcher == "none":
            return {}
        domains = {
            name: KINDS[domain["type"]](**{key: domain[key] for key in domain.keys() - {"type", "when"}})
            for name, domain in self.spec.space.items()
            if domain["type"] in KINDS
        }
        if self.spec.select and len(self.trials):
            domains[KEPT] = Int(
                int(self.trials["feature_count"].min()), int(self.trials["feature_count"].max())
            )
        return {name: domain for name, domain in domains.items() if domain.count != 1}

    def of_repeat(self, repeat: int) -> pd.DataFrame:
        return self.trials[self.trials["repeat"] == repeat]

    def candidates(self, trials: pd.DataFrame) -> list[dict[str, Any]]:
        full = self.arm.study.history.in_full(trials.index)
        return [trial["params"] | {KEPT: trial["feature_count"]} for trial in full]

    def positions(self, candidates: list[dict[str, Any]]) -> pd.DataFrame:
        """Each value's place in its range, from 0 to 1. NaN where a parameter was inactive."""
        positions = {}
        for name, domain in self.domains.items():
            active = {row: params[name] for row, params in enumerate(candidates) if name in params}
            ends = (
                [domain.low, domain.high]
                if isinstance(domain, Number)
                else [domain.values[0], domain.values[-1]]
            )
            low, high, *places = domain.encode([*ends, *active.values()])[:, 0]
            positions[name] = pd.Series((np.array(places) - low) / (high - low), list(active), float)
        return pd.DataFrame(positions, index=range(len(candidates)))

    @cached_property
    def importances(self) -> pd.Series:
        """Most important first. Empty when there are too few trials to tell."""
        trials = _thinned(self.trials[~self.trials["repeated"]], IMPORTANCE_TRIALS)
        if len(trials) < LEAST_IMPORTANCE_TRIALS or not self.domains:
            return pd.Series(dtype=float)
        bins = int(np.clip(np.sqrt(len(trials)) / 2, 3, 10))
        positions = self.positions(self.candidates(trials))
        factors = []
        for name, domain in self.domains.items():
            places = (
                positions[name]
                if isinstance(domain, Choice)
                else np.ceil(positions[name].rank(pct=True) * bins)
            )
            factors.append(pd.factorize(places, use_na_sentinel=False)[0])
        # Each repeat has other training rows, and so another level of scores.
        scores = trials["score"] - trials.groupby("repeat")["score"].transform("mean")
        return pd.Series(main_effects(factors, scores.to_numpy()), list(self.domains)).sort_values(
            ascending=False
        )

    @property
    def parameters(self) -> list[str]:
        return list(self.importances.index if len(self.importances) else self.domains)


def _which(search: Search, repeat: int, shown: pd.DataFrame) -> str:
    scored = len(search.of_repeat(repeat))
    share = "The" if len(shown) == scored else f"{len(shown)} of the {scored:,}"
    return f"{share} candidates of repeat {repeat}"


def _score_colour(scores: pd.Series) -> charts.Spec:
    # Without the floor, a few hopeless trials would take the whole scale.
    domain = [float(scores.quantile(0.2)), float(scores.max())]
    return charts.shade("score", "Score", {"format": ".3f", "tickCount": 4}, domain=domain, clamp=True)


def _ticks(domain: Number | Choice) -> list[str]:
    return [
        setting(value)
        for value in (domain.values if isinstance(domain, Choice) else (domain.low, domain.high))
    ]


def population(
    search: Search, repeat: int, axes: list[str] | None = None, generation: int | None = None
) -> list[Block]:
    """Two parameters of a run's candidates: all of them, or one `generation` over its predecessors."""
    axes = axes or search.parameters[:2]
    trials = search.of_repeat(repeat)
    if generation is not None:
        earlier, current = (
            trials[trials["generation"] < generation],
            trials[trials["generation"] == generation],
        )
        trials = pd.concat([_thinned(earlier, POINTS), _thinned(current, POINTS)])
    else:
        trials = _thinned(trials, POINTS)
    if len(axes) < 2 or trials.empty:
        return []
    data = trials[["generation", "score"]].assign(best=np.arange(len(trials)) == _best(trials))
    encoding: charts.Spec = {"tooltip": charts.tooltip("generation", "x", "y", score=".4f")}
    candidates = search.candidates(trials)
    for channel, name in zip("xy", axes, strict=True):
        domain, values = search.domains[name], [params.get(name) for params in candidates]
        if isinstance(domain, Choice):
            data[channel] = [setting(p[name]) if name in p else None for p in candidates]
            encoding[channel] = charts.category(channel, _ticks(domain), name)
        else:
            data[channel] = np.array(values, float)
            scale: Any = {"type": "log" if domain.log else "linear", "domain": [domain.low, domain.high]}
            encoding[channel] = charts.number(channel, name, nice=False, padding=8, **scale)
    colour = {"color": charts.shade("generation", "Generation", {"format": "d", "tickMinStep": 1})}
    layers = [charts.layer("circle", colour, size=45, opacity=0.8)]
    caption = f"{_which(search, repeat, trials)}. The ring marks the best."
    if generation is not None:
        layers = [
            charts.layer(
                "circle", where=f"datum.generation < {generation}", color=charts.NEUTRAL, opacity=0.3
            ),
            charts.layer(
                "circle",
                where=f"datum.generation == {generation}",
                color=search.arm.colour,
                size=80,
                opacity=1,
            ),
        ]
        caption = f"Generation {generation}, earlier ones in grey. The ring marks the best so far."
    layers.append(
        charts.layer("point", where="datum.best", size=260, color=charts.RING, strokeWidth=2, opacity=1)
    )
    spec = {"encoding": encoding, "layer": layers, "height": 300}
    return [Figure("population", "The population in the space", caption, data.dropna(), spec)]


def importance(search: Search) -> list[Block]:
    if search.importances.empty:
        return []
    data = search.importances.rename_axis("name").reset_index(name="value")
    spec = charts.bars(search.parameters, "Share of the variance in score", search.arm.colour, ".0%")
    caption = "What each parameter explains by itself, over all repeats. The rest is interaction and noise."
    return [Figure("importance", "Parameter importance", caption, data, spec)]


def _long_form(search: Search, trials: pd.DataFrame) -> pd.DataFrame:
    """A row per trial and active parameter."""
    candidates = search.candidates(trials)
    positions = search.positions(candidates)
    rows = [
        (index, score, name, position, setting(params[name]))
        for name in search.domains
        for index, score, position, params in zip(
            trials["index"], trials["score"], positions[name], candidates, strict=True
        )
        if name in params
    ]
    return pd.DataFrame(rows, columns=["trial", "score", "parameter", "position", "value"])


def trajectories(search: Search, repeat: int) -> list[Block]:
    trials = _thinned(search.of_repeat(repeat), LINES)
    if trials.empty or not search.domains:
        return []
    headings = {}
    for name, domain in search.domains.items():
        is_choice = isinstance(domain, Choice)
        headings[name] = f"{name}: {(', ' if is_choice else ' to ').join(_ticks(domain))}"
        headings[name] += " (log)" if isinstance(domain, Number) and domain.log else ""
    data = _long_form(search, trials)
    data["parameter"] = data["parameter"].map(headings)
    ends = {"axis": {"values": [0, 1], "labelExpr": "datum.value ? 'high' : 'low'"}}
    encoding = {
        "x": charts.count("trial", "Trial", nice=False),
        "y": charts.number("position", domain=[0, 1]) | ends,
        "color": _score_colour(trials["score"]),
        "tooltip": charts.tooltip("trial", "value", score=".4f"),
    }
    chart = charts.layer("circle", encoding, size=22, opacity=0.85) | {"height": 110}
    spec = charts.small_multiples("parameter", list(headings.values()), chart, free="x")
    caption = f"{_which(search, repeat, trials)}. A narrowing band is a search that settles."
    return [Figure("trajectories", "Each parameter over time", caption, data, spec, wide=True)]


def parallel_coordinates(search: Search, repeat: int) -> list[Block]:
    trials = _thinned(search.of_repeat(repeat), LINES).sort_values("score")
    if trials.empty or len(search.domains) < 2:
        return []
    data = _long_form(search, trials)
    data["rank"] = data["trial"].map({index: rank for rank, index in enumerate(trials["index"])})
    ticks = [
        {"parameter": name, "position": place / (len(texts) - 1), "text": text}
        for name, texts in ((name, _ticks(domain)) for name, domain in search.domains.items())
        for place, text in enumerate(texts)
    ]
    across = charts.category("parameter", search.domains)
    across["axis"] |= {"labelAngle": 0 if len(search.domains) <= 6 else -25, "grid": True, "domain": False}
    line = {
        "color": _score_colour(trials["score"]),
        "detail": {"field": "rank", "type": "ordinal"},
        "tooltip": charts.tooltip("trial", "parameter", "value", score=".4f"),
    }
    beside = {"expr": "datum.position == 1 ? -9 : datum.position == 0 ? 10 : -6"}
    spec = {
        "height": 300,
        "encoding": {
            "x": across,
            "y": charts.number("position", domain=[-0.08, 1.08], nice=False) | {"axis": None},
        },
        "layer": [
            charts.layer("line", line, strokeWidth=1, opacity=0.55),
            charts.layer("line", where=f"datum.rank == {_best(trials)}", color=charts.RING, strokeWidth=2.5),
            charts.layer(
                "text", {"text": {"field": "text"}}, dy=beside, color=charts.NEUTRAL, fontWeight="bold"
            )
            | {"data": {"values": ticks}},
        ],
    }
    caption = f"{_which(search, repeat, trials)}, a line each. The thick one is the best."
    return [Figure("parallel", "Parallel coordinates", caption, data, spec, wide=True)]


def pareto(search: Search, repeat: int) -> list[Block]:
    """Score against the number of features and against model size, where those varied."""
    trials = search.of_repeat(repeat).query("status == 'ok'")
    figures: list[Block] = []
    for cost, title in {"feature_count": "Features", "size": "Numbers in the model"}.items():
        if trials[cost].nunique() < 2:
            continue
        front = trials.iloc[pareto_front(trials[cost].to_numpy(), trials["score"].to_numpy())]
        rest = _thinned(trials.drop(front.index), POINTS)
        data = pd.concat([rest.assign(front=False), front.assign(front=True)])[
            ["index", cost, "score", "front"]
        ]
        is_wide = trials[cost].max() > 30 * trials[cost].min() > 0
        encoding = {
            "x": charts.number(cost, title, type="log" if is_wide else "linear"),
            "y": charts.number("score", "Score"),
            "tooltip": charts.tooltip("index", cost, score=".4f"),
        }
        on_front: Any = {"where": "datum.front", "color": search.arm.colour}
        layers = [
            charts.layer("circle", where="!datum.front", color=charts.NEUTRAL, opacity=0.35),
            charts.layer("line", interpolate="step-after", **on_front),
            charts.layer("circle", size=60, opacity=1, **on_front),
        ]
        caption = f"{_which(search, repeat, data)}. None is smaller and better than one on the line."
        spec = {"encoding": encoding, "layer": layers, "height": 200}
        figures.append(
            Figure(f"pareto-{cost}", f"Pareto front: score against {title.lower()}", caption, data, spec)
        )
    return figures


def best_trials(search: Search, repeat: int) -> list[Block]:
    trials = search.of_repeat(repeat).query("status == 'ok'")
    best = trials[~trials["repeated"]].nlargest(BEST_TRIALS, "score")
    rows = [
        {"Trial": trial["index"], "Score": trial["score"], "Seconds": trial["seconds"]}
        | {f"Last {name}": values[-1] for name, values in trial.get("curves", {}).items() if values}
        | {"Parameters": settings(trial["params"])}
        for trial in search.arm.study.history.in_full(best.index)
    ]
    caption = f"The highest cross-validation scores of repeat {repeat}."
    return [Table("best-trials", "Best trials", caption, pd.DataFrame(rows), folded=True)] if rows else []


def bound_hints(search: Search) -> list[Block]:
    """Parameters whose best value lay at an end of their range in at least half of the repeats."""
    runs = search.arm.runs
    positions = search.positions([run.stages[search.stage].params for run in runs])
    hints: list[Block] = []
    for name, domain in search.domains.items():
        # Among two or three values, most are ends.
        if isinstance(domain, Choice) or (domain.count or np.inf) <= 3:
            continue
        for side, place, bound in [("lower", 0, domain.low), ("upper", 1, domain.high)]:
            if (near := int((abs(positions[name] - place) <= NEAR_BOUND).sum())) and 2 * near >= len(runs):
                text = (
                    f"{search.subject}: the best {name} sat on its {side} bound, {setting(bound)}, in "
                    f"{near} of {counted(len(runs), 'repeat')}. A better value may lie beyond it."
                )
                hints.append(Note(text, "caution"))
    return hints


def stopped_early(search: Search) -> list[Block]:
    stopped = int((search.trials["status"] == "stopped").sum())
    text = (
        f"A race stopped {stopped:,} of {counted(len(search.trials), 'scored trial')} early. They are drawn "
        "with the score they had reached, and never count as the best."
    )
    return [Note(text)] if stopped else []


def failures(arms: Sequence[ArmView]) -> list[Block]:
    """The failed trials of some arms of one study, by cause."""
    history = arms[0].study.history
    trials = history.trials[history.trials["arm"].isin([arm.spec.name for arm in arms])]
    failed = trials[trials["status"] == "failed"].fillna({"error": "No cause was recorded."})
    if failed.empty:
        return []
    lines = failed.index.to_series().groupby([failed["arm"], failed["error"]], observed=True)
    causes = lines.agg(["size", "first"]).reset_index()
    shown = causes.nlargest(CAUSES, "size")
    data = pd.DataFrame({"Arm": shown["arm"].astype(str), "Trials": shown["size"], "Cause": shown["error"]})
    data["For example"] = [settings(trial["params"]) for trial in history.in_full(shown["first"])]
    caption = f"{len(failed):,} of {counted(len(trials), 'trial')} failed."
    if len(causes) > CAUSES:
        caption += f" These are the commonest of {len(causes):,} causes; trials.csv has them all."
    colours = {arm.spec.name: arm.colour for arm in arms}
    return [Table("failures", "Failed trials", caption, data, colours=colours)]
