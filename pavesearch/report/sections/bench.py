"""Optimizers side by side on a suite of functions: ranks, centre bias, errors and convergence."""

import numpy as np
import pandas as pd

from pavesearch.report import charts
from pavesearch.report.bench_view import BenchView
from pavesearch.report.blocks import SPREAD, Block, Figure, Note, Table
from pavesearch.report.sections.methods import origin
from pavesearch.report.statistics import ALPHA
from pavesearch.report.wording import counted, listed, p_phrase, p_value, settings
from pavesearch.search.functions import ERROR_FLOOR

BIASED = 10  # Kudela's (2023) threshold
REFERENCE = "random"
LOG_AXIS = {
    "format": ".3~g",
    "grid": False,
    "tickCount": 5,
    "labelOverlap": "greedy",
    "labelSeparation": 4,
}


def _verdict(bench: BenchView) -> Note:
    test, functions = bench.friedman, len(bench.mean_errors)
    leader, *others = test.ranks.index
    if not others:
        return Note(f"{leader} has no other optimizer to be compared with.", "verdict")
    leaders = list(test.ranks.index[test.ranks == test.ranks[leader]])
    sentence = (
        f"{listed(leaders)} {'has' if len(leaders) == 1 else 'share'} the best mean rank, "
        f"{test.ranks[leader]:.2f} over {counted(functions, 'function')} "
        f"(Friedman test: chi-square {test.statistic:.1f} on {len(others)} df, {p_phrase(test.p)})."
    )
    if test.p >= ALPHA:
        return Note(f"{sentence} The ranks differ no more than chance allows.", "verdict")
    if level := [other for other in others if test.pair_p[leader, other] >= ALPHA]:
        return Note(f"{sentence} The lead of {leader} over {listed(level, 8)} could be chance.", "verdict")
    return Note(f"{sentence} It beats every other optimizer.", "win")


def summary(bench: BenchView) -> list[Note]:
    if bench.compared.empty:
        return [Note("There are no runs to compare yet.", "verdict")]
    notes, ranks = [_verdict(bench)], bench.friedman.ranks
    planned, shared = len(bench.spec.functions) * bench.spec.repeats, len(bench.compared) // len(ranks)
    if absent := [name for name in bench.colours if name not in ranks]:
        notes.append(Note(f"Left out, with no finished run: {listed(absent, 8)}.", "caution"))
    if shared < planned:
        unfinished = (
            f"Only the {shared:,} of {planned:,} runs that every optimizer has finished are compared."
        )
        notes.append(Note(unfinished, "caution"))
    if biased := [name for name, bias in bench.biases.items() if bias > BIASED]:
        drawn = f"Errors grow over {BIASED}-fold when the optimum leaves the centre: {listed(biased, 8)}."
        notes.append(Note(drawn, "caution"))
    if REFERENCE in ranks and (beaten := [n for n in ranks.index if ranks[n] > ranks[REFERENCE]]):
        notes.append(Note(f"Ranked below random search: {listed(beaten, 8)}."))
    if bench.spec.suite == "cec2019":
        free = "The origin scores the optimum of F1, and nearly that of F2: a pull to the centre wins both."
        notes.append(Note(free))
    return notes


def ranking(bench: BenchView) -> list[Table]:
    if bench.compared.empty:
        return []
    test, errors = bench.friedman, bench.mean_errors
    names = test.ranks.index
    data = pd.DataFrame(
        {
            "Arm": names,
            "Mean rank": test.ranks.to_numpy(),
            "Wins": errors.eq(errors.min(axis=1), axis=0).sum()[names].to_numpy(),
            "Holm p": [np.nan, *(test.pair_p[names[0], name] for name in names[1:])],
            "Centre bias": [bench.biases.get(name, np.nan) for name in names],
            "Seconds": bench.compared.groupby("searcher")["seconds"].mean()[names].to_numpy(),
        }
    )
    caption = (
        "Optimizers are ranked by mean error on each function; 1 is best. Wins count the functions with the "
        "lowest mean, ties included. The p-value compares a mean rank with the leader's, with Holm's "
        "correction over all pairs. Seconds are per run."
    )
    formats = {"Mean rank": "{:.2f}".format, "Holm p": p_value, "Centre bias": "{:.3g}".format}
    return [Table("bench-ranking", "Friedman ranks", caption, data, formats, bench.colours)]


def _dots(bench: BenchView, values: dict, x: charts.Spec, level: float) -> dict:
    encoding = {
        "y": charts.category("name", values),
        "x": x,
        "color": charts.keyed_colour("name", bench.colours, legend=False),
        "tooltip": charts.tooltip("name", value=".3~g"),
    }
    layers = [charts.guide("x", level), charts.layer("circle", encoding, size=110, opacity=1)]
    data = pd.DataFrame({"name": list(values), "value": list(values.values())})
    return {"data": data, "spec": {"layer": layers, "height": max(120, 26 * len(values))}}


def mean_ranks(bench: BenchView) -> list[Block]:
    if bench.compared.empty or len(ranks := bench.friedman.ranks.to_dict()) < 2:
        return []
    x = charts.number("value", "Mean rank", domain=[1, len(ranks)], padding=10, nice=False)
    caption = "Lower is better. Equal optimizers would all lie near the dashed line."
    return [Figure("bench-ranks", "Mean rank", caption, **_dots(bench, ranks, x, (len(ranks) + 1) / 2))]


def centre_bias(bench: BenchView) -> list[Block]:
    if not bench.biases:
        return []
    biases = dict(sorted(bench.biases.items(), key=lambda item: item[1]))
    x = charts.number("value", "Error when shifted ÷ error when centred", type="log", padding=10)
    x["axis"] = LOG_AXIS
    caption = (
        "How many times larger the error is on the suite than on the same functions with the optimum at the "
        "centre of the box. At the dashed line the optimum's place makes no difference."
    )
    return [Figure("bench-bias", "Centre bias", caption, **_dots(bench, biases, x, 1))]


def errors(bench: BenchView) -> list[Block]:
    if bench.compared.empty:
        return []
    means, spreads = bench.per_function("mean"), bench.per_function("std")
    columns = {"Test function": means.index.to_series()}
    for name in bench.friedman.ranks.index:
        columns |= {name: means[name], name + SPREAD: spreads[name]}
    columns["Lowest mean"] = bench.mean_errors.apply(lambda row: listed(row.index[row == row.min()]), axis=1)
    caption = (
        f"Mean ± standard deviation over repeats of f − f* after {counted(bench.spec.budget, 'evaluation')}, "
        f"floored at {ERROR_FLOOR:g}."
    )
    formats = dict.fromkeys(means.columns, "{:.3g}".format)
    data = pd.DataFrame(columns).reset_index(drop=True)
    return [Table("bench-errors", "Error on each function", caption, data, formats)]


def convergence(bench: BenchView) -> list[Block]:
    if bench.compared.empty:
        return []
    optima, curves = {function.name: function.optimum for function in bench.spec.functions}, []
    for (name, function), runs in bench.compared.groupby(["searcher", "function"], sort=False):
        traces = np.array(runs["trace"].tolist(), dtype=float) - optima[str(function)]
        medians = np.median(traces, axis=0).clip(min=ERROR_FLOOR)
        curves += [(name, function, *point) for point in zip(bench.spec.checkpoints, medians, strict=True)]
    data = pd.DataFrame(curves, columns=["arm", "function", "evaluations", "error"]).dropna()
    encoding = {
        "x": charts.count("evaluations", "Evaluations", nice=False),
        "y": charts.number("error", "f − f*", type="log", nice=False) | {"axis": LOG_AXIS},
        "tooltip": charts.tooltip("arm", evaluations=",d", error=".3~g"),
    } | charts.keyed_lines("arm", {name: bench.colours[name] for name in bench.mean_errors.columns})
    panel = charts.layer("line", encoding, strokeWidth=1.5) | {"height": 140}
    spec = charts.small_multiples("function", list(bench.mean_errors.index), panel, free="y")
    caption = "The median over repeats of the least error so far."
    return [Figure("bench-convergence", "Convergence", caption, data, spec, wide=True)]


def paragraph(bench: BenchView) -> list[Note]:
    spec = bench.spec
    dimensions = listed(map(str, sorted({function.dimensions for function in spec.functions})))
    movable = sum(function.shiftable for function in spec.functions)
    return [
        Note(
            f"We ran {listed(bench.colours, len(spec.arms))} on the {len(spec.functions)} functions of "
            f"{spec.suite}, in {dimensions} dimensions, with {counted(spec.repeats, 'repeat')} from seed "
            f"{spec.seed}. Every run had {counted(spec.budget, 'evaluation')}, its first population "
            f"included. Its error is the least f − f* found, floored at {ERROR_FLOOR:g}. We ranked "
            "optimizers by mean error on each function and applied the Friedman test, corrected for ties; "
            f"pairs were compared by a two-sided z-test at the {ALPHA:g} level, with Holm's correction. "
            f"For centre bias, {counted(min(spec.repeats, spec.centred_repeats), 'repeat')} of {movable} "
            "functions were run again, from the same seeds, with the optimum moved to the centre of the box; "
            "the figure is the geometric mean of shifted over centred error."
        )
    ]


def setup(bench: BenchView) -> list[Block]:
    arms = [(arm.name, settings(arm.settings)) for arm in bench.spec.arms]
    functions = [(f.name, f.dimensions, f"±{f.radius:g}", f.optimum) for f in bench.spec.functions]
    return [
        Table(
            "bench-optimizers",
            "Optimizer settings",
            "The population is the number of agents.",
            pd.DataFrame(arms, columns=["Arm", "Settings"]),
            colours=bench.colours,
        ),
        Table(
            "bench-functions",
            "Functions",
            "The box is the same on every side.",
            pd.DataFrame(functions, columns=["Test function", "Dimensions", "Box", "f*"]),
            {"f*": "{:g}".format},
            folded=True,
        ),
        *origin(bench.about, {"Suite": bench.spec.suite}),
    ]
