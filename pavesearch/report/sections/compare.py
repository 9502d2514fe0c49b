"""The arms side by side: the verdict, the ranking and the differences."""

from itertools import combinations

import numpy as np
import pandas as pd

from pavesearch.report import charts
from pavesearch.report.blocks import Block, Figure, Note, Table, mean_and_spread
from pavesearch.report.comparison import CV_SCORE, Comparison, objective, share_splits
from pavesearch.report.statistics import ALPHA, wilcoxon
from pavesearch.report.verdict import cautions, searcher_losses, verdict
from pavesearch.report.wording import CLASS_METRICS, TEST_METRICS, measure_name, metric_name, p_value

MAJORITY = "Majority class"
LEADING_METRICS = ["accuracy", "balanced_accuracy", "macro_f1", "kappa"]


def arm_colours(comparison: Comparison) -> dict[str, str]:
    return {label: arm.colour for label, arm in comparison.arms.items()}


def summary(comparison: Comparison) -> list[Note]:
    outcome, losses = verdict(comparison), " ".join(searcher_losses(comparison))
    return [
        Note(outcome.sentence, "win" if outcome.decided else "verdict"),
        *(Note(sentence, "caution") for sentence in cautions(comparison)),
        *([Note(losses)] if losses else []),
    ]


def ranking(comparison: Comparison) -> list[Table]:
    if not comparison.ranked:
        return []
    titles = {metric: TEST_METRICS[metric] for metric in [comparison.metric, *LEADING_METRICS]}
    means = [comparison.mean(label) for label in comparison.ranked]
    rows = [
        {"Rank": means.index(mean) + 1, "Arm": label, "Repeats": len(arm.runs)}
        | mean_and_spread(arm.results, titles)
        | {
            "CV score": arm.results[CV_SCORE].mean(),
            "Evaluations": arm.results["evaluations"].mean(),
            "Features": arm.results["feature_count"].mean(),
            "Compute (s)": arm.results["seconds"].mean(),
        }
        for mean, (label, arm) in zip(means, comparison.ranked.items(), strict=True)
    ]
    for study in comparison.split_families:
        label = f"{study.name}: {MAJORITY}" if len(comparison.split_families) > 1 else MAJORITY
        majority = study.majority_results
        rows.append({"Arm": label, "Repeats": len(majority)} | mean_and_spread(majority, titles))
    caption = (
        f"Test mean ± standard deviation over repeats, ranked by {metric_name(comparison.metric)}. "
        "The CV score is the best that the search saw, so it flatters. It and the columns after it are "
        "means per run."
    )
    if any(objective(arm.spec.stages[-1])[1] < 1 for arm in comparison.ranked.values()):
        caption += " Where columns are selected, the CV score includes a reward for dropping them."
    formats = dict.fromkeys(["Rank", "Evaluations", "Features"], "{:,.0f}".format)
    formats["Compute (s)"] = "{:,.1f}".format
    return [Table("ranking", "Ranking", caption, pd.DataFrame(rows), formats, arm_colours(comparison))]


def score_boxes(comparison: Comparison, metric: str) -> list[Block]:
    if not comparison.ranked:
        return []
    scores = {label: arm.results[metric] for label, arm in comparison.ranked.items()}
    data = pd.DataFrame([{"arm": label} | charts.five_numbers(values) for label, values in scores.items()])
    runs = [
        {"arm": label, "repeat": repeat, "score": score}
        for label, values in scores.items()
        for repeat, score in values.items()
    ]
    by_arm = {
        "y": charts.category("arm", scores),
        "color": charts.keyed_colour("arm", arm_colours(comparison), legend=False),
    }
    majority = float(comparison.split_families[0].majority_results[metric].mean())
    one_baseline = len(comparison.split_families) == 1
    title = TEST_METRICS[metric] + (f" (majority class: {majority:z.3f})" if one_baseline else "")
    dots = by_arm | {
        "x": charts.number("score", title, padding=8),
        "tooltip": charts.tooltip("repeat", score=".4f"),
    }
    layers = [charts.boxes(title, by_arm), charts.layer("circle", dots, size=22) | {"data": {"values": runs}}]
    caption = "Median, quartiles and range over repeats; each dot is a run."
    # A baseline far below would squeeze the boxes into a corner.
    if one_baseline and data["least"].min() - majority <= data["most"].max() - data["least"].min():
        layers.append(charts.guide("x", majority))
        caption += " The dashed line is the majority class."
    spec = {"layer": layers} | {"height": max(150, 30 * len(data))}
    return [Figure(f"test-{metric}", f"Test {metric_name(metric)}", caption, data, spec)]


def differences(comparison: Comparison, measure: str, reference: str | None = None) -> list[Block]:
    """Each arm against `reference`, by default the leader."""
    reference = reference or next(iter(comparison.ranked), None)
    pairs = comparison.pairs(measure)
    pairs = pairs[pairs["other"] == reference]
    if pairs.empty:
        return []
    data = pairs[["arm", "difference", "holm_p"]].assign(
        low=pairs["difference"] - pairs["margin"],
        high=pairs["difference"] + pairs["margin"],
        decided=pairs["holm_p"] < ALPHA,
    )
    title = f"Difference from {reference}"
    point = {"x": charts.number("difference", title)}
    estimates = {
        "encoding": {
            "y": charts.category("arm", [label for label in comparison.ranked if label in set(data["arm"])]),
            "color": charts.keyed_colour("arm", arm_colours(comparison), legend=False),
            "tooltip": charts.tooltip("arm", difference=".4f", low=".4f", high=".4f", holm_p=".3f"),
        },
        "layer": [
            charts.layer("rule", {"x": charts.number("low", title), "x2": {"field": "high"}}, strokeWidth=2),
            charts.layer("point", point, size=90, opacity=1),
            charts.layer("circle", point, where="datum.decided", size=90, opacity=1),
        ],
    }
    caption = (
        f"Mean paired difference with the {1 - ALPHA:.0%} interval of the corrected resampled t-test, where "
        "there is one. A filled dot is more than noise even after Holm's correction."
    )
    spec = {"layer": [estimates, charts.guide("x", 0)]} | charts.rows_high(len(data), 34)
    return [Figure(f"differences-{measure}", f"Differences in {measure_name(measure)}", caption, data, spec)]


def paired_tests(comparison: Comparison, measure: str) -> list[Block]:
    places = {label: place for place, label in enumerate(comparison.ranked)}
    pairs = comparison.pairs(measure)
    pairs = pairs[pairs["arm"].map(places) < pairs["other"].map(places)]
    if pairs.empty:
        return []
    pairs = pairs.sort_values(["arm", "other"], key=lambda labels: labels.map(places))
    outcome = np.where(
        pairs["holm_p"] < ALPHA, np.where(pairs["difference"] > 0, "better", "worse"), "undecided"
    )
    p_columns = {"Wilcoxon p": "wilcoxon_p", "t-test p": "t_p", "Holm p": "holm_p"}
    data = pd.DataFrame(
        {
            "Arm": pairs["arm"],
            "Against": pairs["other"],
            "Repeats": pairs["repeats"],
            "Difference": pairs["difference"],
            "Low": pairs["difference"] - pairs["margin"],
            "High": pairs["difference"] + pairs["margin"],
            **{title: pairs[column] for title, column in p_columns.items()},
            "Outcome": outcome,
        }
    )
    caption = (
        f"Low and High bound the {1 - ALPHA:.0%} interval. Holm p decides: it is the corrected resampled "
        "t-test's p, adjusted over all pairs of arms, shown or not. Wilcoxon's test is there for comparison "
        "with the literature; it takes overlapping splits for independent ones, so it finds too many wins."
    )
    formats = dict.fromkeys(p_columns, p_value) | dict.fromkeys(
        ["Difference", "Low", "High"], "{:+z.4f}".format
    )
    title = f"Paired tests on {measure_name(measure)}"
    return [Table(f"tests-{measure}", title, caption, data, formats, arm_colours(comparison), len(data) > 6)]


def class_boxes(comparison: Comparison, metric: str) -> list[Block]:
    rows = [
        {"arm": label, "class": name} | charts.five_numbers(values)
        for label, arm in comparison.ranked.items()
        for name, values in arm.class_results.groupby("class", sort=False)[metric]
    ]
    if not rows:
        return []
    data = pd.DataFrame(rows)
    by_arm = {
        "y": charts.category("arm", comparison.ranked),
        "color": charts.keyed_colour("arm", arm_colours(comparison), legend=False),
    }
    chart = charts.boxes(None, by_arm, size=10) | charts.rows_high(len(comparison.ranked), 20)
    spec = charts.small_multiples("class", data["class"].unique().tolist(), chart, free="x")
    caption = "Median, quartiles and range over repeats. Each class has its own scale."
    return [Figure(f"classes-{metric}", f"{CLASS_METRICS[metric]} by class", caption, data, spec, wide=True)]


def class_tests(comparison: Comparison, metric: str) -> list[Block]:
    scores = {
        label: {
            name: dict(zip(rows["repeat"], rows[metric], strict=True))
            for name, rows in arm.class_results.groupby("class", sort=False)
        }
        for label, arm in comparison.ranked.items()
    }
    rows = []
    for label, other in combinations(comparison.ranked, 2):
        if share_splits(comparison.arms[label].study, comparison.arms[other].study):
            for name, ours in scores[label].items():
                theirs = scores[other][name]
                gaps = np.array(
                    [score - theirs[repeat] for repeat, score in ours.items() if repeat in theirs]
                )
                rows += [(label, other, name, gaps.mean(), wilcoxon(gaps))] if len(gaps) else []
    if not rows:
        return []
    data = pd.DataFrame(rows, columns=["Arm", "Against", "Class", "Difference", "Wilcoxon p"])
    title = f"Wilcoxon tests by class: {CLASS_METRICS[metric]}"
    caption = "Uncorrected, as the literature reports them. They decide nothing here."
    formats = {"Wilcoxon p": p_value, "Difference": "{:+z.4f}".format}
    return [
        Table(f"class-tests-{metric}", title, caption, data, formats, arm_colours(comparison), folded=True)
    ]
