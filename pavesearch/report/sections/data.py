"""The dataset and its features, from what the study folder keeps of them."""

import numpy as np
import pandas as pd

from pavesearch.data.text import counted
from pavesearch.records.exhibits import SUMMARY, read_feature_sample
from pavesearch.report import charts
from pavesearch.report.blocks import Block, Figure, Note, Table, mean_and_spread
from pavesearch.report.sections.compare import LEADING_METRICS, MAJORITY
from pavesearch.report.shortcuts import COLOUR, SIZE
from pavesearch.report.view import StudyView
from pavesearch.report.wording import TEST_METRICS, metric_name

BARS = 30
DISTRIBUTIONS = 12
ROWS_PER_CLASS = 2
SHORTCUT_ADVICE = {
    SIZE: "A model can learn how the images were cropped. Cut them to one size, as pavesearch cut does.",
    COLOUR: (
        "The classes differ in brightness or tint, which light, camera and surface also change. "
        "Check the model on another road with pavesearch evaluate."
    ),
}


def feature_sets(study: StudyView) -> list[str]:
    return list(dict.fromkeys(arm.features for arm in study.spec.arms))


def class_counts(study: StudyView) -> list[Block]:
    classes, labels, groups = study.spec.data.classes, study.rows["labels"], study.rows["groups"]
    rows = np.bincount(labels, minlength=len(classes))
    photos = [len(np.unique(groups[labels == label])) for label in range(len(classes))]
    data = pd.DataFrame({"Class": classes, "Rows": rows, "Share": rows / rows.sum(), "Groups": photos})
    caption = f"{counted(len(labels), 'row')}. {study.about.grouping}"
    table = Table("class-counts", "Classes", caption, data, {"Share": "{:.1%}".format})
    notes = [Note(" ".join(study.about.notes), "caution")] if study.about.notes else []
    return [table, *notes, *shortcut_scores(study), *shortcut_cautions(study)]


def _baselines(study: StudyView) -> pd.DataFrame:
    """The majority class, then what size alone and colour alone score, in the ranking's columns."""
    titles = {metric: TEST_METRICS[metric] for metric in [study.spec.metric, *LEADING_METRICS]}
    results = {MAJORITY: study.majority_results} | {name: each.results for name, each in study.probes.items()}
    return pd.DataFrame(
        [{"Baseline": name} | mean_and_spread(each, titles) for name, each in results.items()]
    )


def _probe_metric(study: StudyView) -> str:
    """Every class weighs the same in a probe, so its plain accuracy may lie below the majority's."""
    return "balanced_accuracy" if study.spec.metric == "accuracy" else study.spec.metric


def shortcut_scores(study: StudyView) -> list[Table]:
    if not study.probes:
        return []
    caption = (
        "Test mean ± standard deviation, on this study's splits, of a classifier that sees only width and "
        "height, or only the mean colour, and weighs the classes equally."
    )
    caption += "" if SIZE in study.probes else " The images have one size, so it gives nothing away."
    return [Table("shortcuts", "Shortcuts", caption, _baselines(study))]


def shortcut_cautions(study: StudyView) -> list[Note]:
    metric = _probe_metric(study)
    return [
        Note(
            f"{name} is a shortcut in these data: it gives {metric_name(metric)} "
            f"{probe.results[metric].mean():z.3f}, and the majority class "
            f"{study.majority_results[metric].mean():z.3f}. {SHORTCUT_ADVICE[name]}",
            "caution",
        )
        for name, probe in study.probes.items()
        if probe.is_shortcut
    ]


def relieff_ranking(study: StudyView, features: str) -> list[Block]:
    if not (sample := read_feature_sample(study.folder, features)):
        return []
    data = pd.DataFrame({"name": sample.columns, "value": sample.weights}).nlargest(BARS, "value")
    spec = charts.bars(data["name"].tolist(), "ReliefF weight", charts.CLASS_COLOURS[0], ".3~f")
    caption = "How well each column separates the classes, on a sample of one repeat's training rows."
    if sample.width > len(data):
        caption += f" These are the best {len(data)} of {sample.width:,}."
    return [Figure("relieff", "ReliefF ranking", caption, data, spec)]


def distributions(study: StudyView, features: str, columns: list[str] | None = None) -> list[Block]:
    """Box plots by class of the given columns, or of those that ReliefF ranks highest."""
    if not (sample := read_feature_sample(study.folder, features)):
        return []
    classes, labels = study.spec.data.classes, study.rows["labels"][sample.rows]
    names = sample.columns.tolist()
    shown = columns or [
        names[column] for column in np.argsort(-sample.weights, kind="stable")[:DISTRIBUTIONS]
    ]
    rows = []
    for name in shown:
        column = sample.values[:, names.index(name)]
        for label, class_name in enumerate(classes):
            if len(values := column[(labels == label) & ~np.isnan(column)]):
                rows.append({"feature": name, "class": class_name} | charts.five_numbers(values, tails=0.05))
    by_class = {
        "y": charts.category("class", classes),
        "color": charts.keyed_colour("class", charts.class_colours(classes), legend=False),
    }
    chart = charts.boxes(None, by_class, size=10) | charts.rows_high(len(classes), 20)
    spec = charts.small_multiples("feature", shown, chart, free="x")
    caption = f"Median, quartiles and the 5th to 95th percentile of {counted(len(labels), 'row')}."
    if not columns and sample.width > len(shown):
        caption += f" These are the {len(shown)} columns that ReliefF ranks highest."
    return [Figure("distributions", "Features by class", caption, pd.DataFrame(rows), spec, wide=True)]


def feature_tables(study: StudyView, features: str) -> list[Block]:
    if not (sample := read_feature_sample(study.folder, features)):
        return []
    scope = f" These are the {len(sample.columns)} of {sample.width:,} columns that ReliefF ranks highest."
    scope = scope if sample.width > len(sample.columns) else ""
    summary = pd.DataFrame(sample.summary, columns=SUMMARY).assign(ReliefF=sample.weights)
    # The sample takes its rows from each class in turn.
    rows = sample.rows[: ROWS_PER_CLASS * len(study.spec.data.classes)]
    headings = [
        f"{study.spec.data.classes[study.rows['labels'][row]]} ({study.rows['names'][row]})" for row in rows
    ]
    values = pd.DataFrame(sample.values[: len(rows)].T, columns=headings)
    tables: list[Block] = []
    for name, title, caption, data in [
        ("feature-statistics", "Feature statistics", "Over all rows, before any scaling.", summary),
        (
            "sample-rows",
            "Sample rows",
            "A few rows of each class, one to a column.",
            values.sort_index(axis=1),
        ),
    ]:
        formats = dict.fromkeys(data.columns, "{:z.4g}".format)
        data.insert(0, "Feature", sample.columns)
        tables.append(Table(name, title, caption + scope, data, formats, folded=True))
    return tables
