"""The dataset and its features, from what the study folder keeps of them."""

import numpy as np
import pandas as pd

from pavesearch.records.exhibits import SUMMARY, read_feature_sample
from pavesearch.report import charts
from pavesearch.report.blocks import Block, Figure, Note, Table
from pavesearch.report.view import StudyView
from pavesearch.report.wording import counted

BARS = 30
DISTRIBUTIONS = 12
ROWS_PER_CLASS = 2


def feature_sets(study: StudyView) -> list[str]:
    return list(dict.fromkeys(arm.features for arm in study.spec.arms))


def class_counts(study: StudyView) -> list[Block]:
    classes, labels, groups = study.spec.data.classes, study.rows["labels"], study.rows["groups"]
    rows = np.bincount(labels, minlength=len(classes))
    photos = [len(np.unique(groups[labels == label])) for label in range(len(classes))]
    data = pd.DataFrame({"Class": classes, "Rows": rows, "Share": rows / rows.sum(), "Groups": photos})
    caption = f"{counted(len(labels), 'row')}. {study.about.grouping}"
    table = Table("class-counts", "Classes", caption, data, {"Share": "{:.1%}".format})
    return [table, Note(" ".join(study.about.notes), "caution")] if study.about.notes else [table]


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
