"""Model files made without a study, and so without Ray."""

import numpy as np

from pavesearch.data import load_dataset
from pavesearch.features import create_features
from pavesearch.models import Fold, create_model
from pavesearch.predict.card import Card, Evidence, PatchSizes
from pavesearch.predict.familiarity import Familiarity, image_marks, row_marks
from pavesearch.predict.feature_parts import record_features
from pavesearch.predict.pipeline import Pipeline, Step
from pavesearch.predict.saved import save


def fit(spec, x, labels):
    model, rows = create_model(spec).for_workers(), np.arange(len(x))
    return model.fit(Fold(x, labels, rows, rows[:0], int(labels.max()) + 1, seed=0), model.complete({}))


def write_model(path, data, features=None, model="svm:C=10"):
    dataset, patches, familiarity = load_dataset(data), None, None
    if features:
        features = create_features(features)
        x = features.extract([file.read_bytes() for file in dataset.paths])
        size = dataset.sizes[0].tolist()
        patches = PatchSizes(median=size, smallest=size, largest=size)
        familiarity, seen = Familiarity.fit(x, dataset.groups), image_marks(dataset.digests)
    else:
        x, seen = dataset.table, row_marks(dataset.table)
    unknown = (0.0,) * len(dataset.classes)
    card = Card(
        key=str(path),
        arm=model,
        stages=(),
        classes=dataset.classes,
        features=record_features(features) if features else (),
        columns=dataset.columns,
        patches=patches,
        data="generated",
        class_counts=np.bincount(dataset.labels).tolist(),
        grouping=dataset.grouping,
        evidence=Evidence(repeats=0, metric="accuracy", cv_score=0, recall=unknown, precision=unknown),
        versions={},
    )
    save(path, card, Pipeline((Step(None, fit(model, x, dataset.labels)),), familiarity, seen))
    return path
