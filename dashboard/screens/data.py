"""What a study's data and features look like."""

from pathlib import Path

from pavesearch.records.exhibits import read_feature_sample
from pavesearch.report.sections import data, images, methods

from .. import controls
from ..choosing import choose_study
from ..layout import Flow


def page(root: Path) -> None:
    if not (chosen := choose_study(root)):
        return
    study, slots = chosen
    with slots[0]:
        features = controls.one_of("Feature set", "features", data.feature_sets(study))
    flow = Flow()
    flow.add(data.class_counts, study)
    flow.add(images.samples, study)
    if rows := images.sample_rows(study):
        names = study.rows["names"]
        row = controls.one_of(
            "Stages on the image", "image", rows, show=lambda row: str(names[row]), width=480
        )
        flow.add(images.feature_stages, study, features, row)
    if sample := read_feature_sample(study.folder, features):
        columns = controls.some_of("Columns", "columns", sample.columns.tolist(), "The best by ReliefF")
        flow.add(data.distributions, study, features, columns)
        flow.add(data.feature_tables, study, features)
    flow.add(methods.splits, study)
    flow.add(methods.provenance, study)
