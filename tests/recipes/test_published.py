"""The one comparison whose own data are public. Only the final fits are made, so no cluster is needed."""

import numpy as np
import pytest

from pavesearch import Study
from pavesearch.metrics import confusion_matrix, per_class_metrics
from pavesearch.models import Fold
from pavesearch.records import TEST
from pavesearch.study.splits import draw_split

PUBLISHED_KAPPAS = [0.8828, 0.9677, 0.9628, 0.9666, 0.9150, 0.9046]  # Hoang and Nguyen (2023), LightGBM


def test_lightgbm_reproduces_the_published_kappas(real_data):
    plan = Study(real_data / "crack-patterns-table.csv", recipe="crack-patterns").plan
    x, y, stage = plan.dataset.table, plan.dataset.labels, plan.arms[0].stages[0]
    kappas = []
    for repeat in range(3):
        tested = draw_split(plan.dataset, plan.spec, repeat) == TEST
        train = np.flatnonzero(~tested)
        fold = Fold(x, y, train, train[:0], classes=6, seed=repeat)
        scores = stage.model.fit(fold, stage.model.complete(stage.spec.published)).scores(x[tested])
        kappas.append(per_class_metrics(confusion_matrix(y[tested], scores.argmax(axis=1), 6))["kappa"])
    assert np.mean(kappas, axis=0) == pytest.approx(PUBLISHED_KAPPAS, abs=0.015)
