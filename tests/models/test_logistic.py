import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.models.problems import blobs, fit


@pytest.mark.parametrize("shares", [[0.7, 0.3], [0.5, 0.3, 0.2]])
def test_agrees_with_scikit_learn(shares):
    fold = blobs(classes=len(shares), gap=2, shares=shares)
    oracle = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced"))
    oracle.fit(fold.x[fold.train], fold.y[fold.train])
    np.testing.assert_allclose(
        fit("logistic:C=0.1", fold).scores(fold.x), oracle.predict_proba(fold.x), atol=1e-3
    )
