import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from pavesearch.models import kernel_ridge
from pavesearch.models.training import row_weights, softmax
from tests.models.problems import blobs, fit

FOLD = blobs(rows=300, columns=3, gap=2, shares=[0.6, 0.3, 0.1])


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize(("centres", "tolerance"), [(4096, 1e-5), (150, 0.02)])
def test_scores_are_those_of_kernel_ridge_regression(monkeypatch, balanced, centres, tolerance):
    monkeypatch.setattr(kernel_ridge, "MOST_CENTRES", centres)
    fitted = fit("kernel-ridge:penalty=0.1,relative_gamma=0.6", FOLD, balanced=balanced)
    z, labels = fitted.scaler(FOLD.x), FOLD.y[FOLD.train]
    weights, targets = row_weights(labels, balanced), np.eye(3)[labels]
    mean = np.average(targets, axis=0, weights=weights)
    oracle = KernelRidge(0.1, kernel="rbf", gamma=0.2).fit(z[FOLD.train], targets - mean, weights)
    expected = softmax(4 * (oracle.predict(z[FOLD.valid]) + mean))
    np.testing.assert_allclose(fitted.scores(FOLD.x[FOLD.valid]), expected, atol=tolerance)
    assert len(fitted.centres) == min(centres, len(FOLD.train))
