"""One arm's tested models: where they are right, and where they go wrong."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pavesearch.records.exhibits import Example, confident_examples, read_album
from pavesearch.report import charts
from pavesearch.report.blocks import Block, Figure, Gallery, Picture, Table, mean_and_spread
from pavesearch.report.statistics import precision_curve, roc_curve
from pavesearch.report.view import ArmView
from pavesearch.report.wording import CLASS_METRICS, counted, listed, settings

RATES = np.linspace(0, 1, 101)
LABELLED_CLASSES = 12  # a larger confusion matrix has no room for its numbers
BARS = 30
CURVE_POINTS = 100
PARTS = {"train": "training", "valid": "validation"}


def class_metrics(arm: ArmView) -> list[Block]:
    if not arm.runs:
        return []
    rows = [
        {"Class": name, "Test rows": results["support"].mean()} | mean_and_spread(results, CLASS_METRICS)
        for name, results in arm.class_results.groupby("class", sort=False)
    ]
    caption = (
        f"One class against the rest: mean ± standard deviation over {counted(len(arm.runs), 'repeat')}. "
        "CAR forgives mistakes among the other classes, so it is not accuracy."
    )
    undefined = {
        f"{metric} of {name}": None
        for name, metrics in zip(arm.class_results["class"], arm.class_results["undefined"], strict=True)
        for metric in metrics.split()
    }
    if undefined:
        caption += f" Undefined in some repeats, and counted there as 0: {listed(undefined, 8)}."
    return [
        Table(
            "class-metrics", "Metrics by class", caption, pd.DataFrame(rows), {"Test rows": "{:,.0f}".format}
        )
    ]


def confusion(arm: ArmView) -> list[Block]:
    if not arm.runs:
        return []
    classes = arm.study.spec.data.classes
    counts = np.mean([run.confusion for run in arm.runs], axis=0)
    totals = counts.sum(axis=1, keepdims=True)
    data = pd.DataFrame(
        {
            "true": np.repeat(classes, len(classes)),
            "predicted": np.tile(classes, len(classes)),
            "rows": counts.ravel(),
            "share": (counts / np.where(totals, totals, 1)).ravel(),
        }
    )
    shade = charts.shade("share", None, None, domain=[0, 1], range=["#EEF3F8", "#14508C"])
    ink = {"condition": {"test": "datum.share > 0.55", "value": "white"}, "value": "#1c1e26"}
    layers = [charts.layer("rect", {"color": shade}, stroke="white")]
    if len(classes) <= LABELLED_CLASSES:
        text = {"field": "rows", "format": ",.1~f"}
        layers.append(charts.layer("text", {"text": text, "color": ink}, fontSize=12))
    across = charts.category("predicted", classes, "Predicted class")
    across["axis"] |= {"labelAngle": -30, "labelLimit": 140}
    encoding = {
        "x": across,
        "y": charts.category("true", classes, "True class"),
        "tooltip": charts.tooltip("true", "predicted", rows=",.1f", share=".1%"),
    }
    spec = {"encoding": encoding, "layer": layers, "height": max(300, 18 * len(classes))}
    caption = "Test rows, averaged over repeats. The shade is the share of the true class."
    return [Figure("confusion", "Mean confusion matrix", caption, data, spec)]


def threshold_curves(arm: ArmView) -> list[Block]:
    """ROC and precision-recall curves."""
    kinds: list[tuple[str, str, Callable[..., np.ndarray], str, str]] = [
        ("roc", "ROC curves", roc_curve, "False positive rate", "True positive rate"),
        ("precision-recall", "Precision–recall curves", precision_curve, "Recall", "Precision"),
    ]
    classes = arm.study.spec.data.classes
    figures: list[Block] = []
    for name, title, curve, x_title, y_title in kinds:
        means = []
        for label, class_name in enumerate(classes):
            runs = [
                (arm.study.rows["labels"][run.rows] == label, run.scores[:, label]) for run in arm.predictions
            ]
            if curves := [
                curve(truth, score, RATES) for truth, score in runs if 0 < truth.sum() < len(truth)
            ]:
                means.append(pd.DataFrame({"class": class_name, "x": RATES, "y": np.mean(curves, axis=0)}))
        if means:
            encoding = charts.keyed_lines("class", charts.class_colours(classes)) | {
                "x": charts.number("x", x_title, domain=[0, 1]),
                "y": charts.number("y", y_title, domain=[0, 1]),
                "tooltip": charts.tooltip("class", x=".2f", y=".3f"),
            }
            caption = "Each class against the rest on the test rows, averaged over repeats."
            spec = charts.layer("line", encoding) | {"height": 300}
            figures.append(Figure(name, title, caption, pd.concat(means, ignore_index=True), spec))
    return figures


def training_curves(arm: ArmView) -> list[Block]:
    """Of each stage's best trial, which alone has validation rows, and of the final fit."""
    figures = []
    for stage, spec in enumerate(arm.spec.stages):
        trials = arm.trials(stage)
        best = trials["repeat"].map({run.repeat: run.stages[stage].best_index for run in arm.runs})
        chosen = arm.study.history.in_full(trials.index[trials["index"] == best])
        curves = {trial["repeat"]: trial.get("curves", {}) for trial in chosen}
        figures += _curves(f"training-{stage}", f"Training curves of the best {spec.model} trial", curves)
    return figures + _curves(
        "final-fit", "Training curves of the final fit", {r.repeat: r.curves for r in arm.runs}
    )


def _curves(name: str, title: str, by_repeat: dict[int, dict[str, list[float]]]) -> list[Block]:
    rows = []
    for repeat, curves in by_repeat.items():
        for curve, values in curves.items():
            part, _, quantity = curve.partition("_")
            part, quantity = (PARTS[part], quantity) if part in PARTS else (PARTS["train"], curve)
            steps = np.unique(np.linspace(0, len(values) - 1, min(len(values), CURVE_POINTS)).astype(int))
            rows += [(repeat, part, quantity, step + 1, values[step]) for step in steps]
    if not rows:
        return []
    data = pd.DataFrame(rows, columns=["repeat", "part", "quantity", "step", "value"])
    quantities = data["quantity"].unique().tolist()
    colours = dict(zip(sorted(set(data["part"])), charts.CLASS_COLOURS, strict=False))
    encoding = {
        "x": charts.count("step", "Generation" if "fitness" in quantities else "Epoch", nice=False),
        "y": charts.number("value"),
        "color": charts.keyed_colour("part", colours),
        "detail": {"field": "repeat", "type": "nominal"},
    }
    opacity = 1 if len(by_repeat) <= 3 else 0.6
    chart = charts.layer(
        "line", encoding, strokeWidth=1.8, opacity=opacity, point=bool(data["step"].max() == 1)
    )
    spec = charts.small_multiples("quantity", quantities, chart | {"height": 200}, free="y")
    return [Figure(name, title, "A line per repeat.", data, spec, wide=True)]


def chosen_parameters(arm: ArmView) -> list[Block]:
    rows = [
        {
            "Repeat": run.repeat,
            "Stage": stage,
            "CV score": result.cv_score,
            "Features": result.feature_count,
            "Parameters": settings(result.params),
        }
        for run in arm.runs
        for stage, result in enumerate(run.stages)
    ]
    caption = "The best candidate of each run. results.csv has the values in full."
    if not rows:
        return []
    parameters = Table("parameters", "Chosen parameters", caption, pd.DataFrame(rows), folded=True)
    return [*_members(arm), *_thresholds(arm), parameters]


def _members(arm: ArmView) -> list[Block]:
    if not arm.spec.ensemble:
        return []
    weights = np.array([run.stages[-1].params["weights"] for run in arm.runs])
    rows = [
        {
            "Stage": number,
            "Model": stage.model,
            "Features": stage.features or arm.spec.features,
            "CV score": np.mean([run.stages[number].cv_score for run in arm.runs]),
            "Repeats that used it": np.count_nonzero(weights[:, number]),
            "Mean weight": weights[:, number].mean(),
        }
        for number, stage in enumerate(arm.spec.stages[:-1])
    ]
    caption = "A weight multiplies the member's log scores, so it also depends on how sharp those are."
    return [Table("members", "Members of the ensemble", caption, pd.DataFrame(rows))]


def _thresholds(arm: ArmView) -> list[Block]:
    if not arm.spec.threshold:
        return []
    values = np.array([run.thresholds for run in arm.runs])
    data = pd.DataFrame(
        {
            "Class": arm.study.spec.data.classes,
            "Mean": values.mean(0),
            "Lowest": values.min(0),
            "Highest": values.max(0),
        }
    )
    caption = "Over the repeats. The class whose score is the largest multiple of its threshold is predicted."
    return [Table("thresholds", "Decision thresholds", caption, data)]


def selected_features(arm: ArmView) -> list[Block]:
    masks = [[stage.selected for stage in run.stages if stage.selected] for run in arm.runs]
    kept = [of_run[-1] for of_run in masks if of_run]
    if not kept:
        return []
    shares = pd.Series([name for names in kept for name in names]).value_counts() / len(kept)
    data = shares.rename_axis("name").reset_index(name="value")
    spec = charts.bars(data["name"].head(BARS).tolist(), "Share of repeats that kept it", arm.colour, ".0%")
    caption = f"A run kept {np.mean([len(names) for names in kept]):,.1f} columns on average."
    table = data.set_axis(["Feature", "Share of repeats"], axis=1)
    return [
        Figure("selected", "Features selected most often", caption, data.head(BARS), spec),
        Table("selected", "Selected features", "Every column that any run kept.", table, folded=True),
    ]


def examples(arm: ArmView) -> list[Block]:
    mistakes, successes = (
        confident_examples(arm.predictions, arm.study.rows["labels"]) if arm.runs else ([], [])
    )
    return _examples(arm, "mistakes", "Most confident mistakes", mistakes) + _examples(
        arm, "successes", "Most confident right answers", successes
    )


def _examples(arm: ArmView, name: str, title: str, chosen: list[Example]) -> list[Block]:
    if not chosen:
        return []
    classes, names = arm.study.spec.data.classes, arm.study.rows["names"]
    caption = "Confidence is the model's score, averaged over the repeats that tested the row."
    thumbnails = read_album(arm.study.folder, "examples")
    if all(example.row in thumbnails for example in chosen):
        pictures = []
        for example in chosen:
            answer = "" if example.predicted == example.truth else f" called {classes[example.predicted]}"
            label = f"{classes[example.truth]}{answer} ({example.confidence:.0%})"
            pictures.append(Picture(thumbnails[example.row], label, str(names[example.row])))
        return [Gallery(name, title, caption, pictures)]
    rows = [(str(names[e.row]), classes[e.truth], classes[e.predicted], e.confidence) for e in chosen]
    return [
        Table(
            name, title, caption, pd.DataFrame(rows, columns=["Row", "True class", "Predicted", "Confidence"])
        )
    ]
