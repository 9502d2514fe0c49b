import numpy as np

from pavesearch.models.mlp_ensemble.views import Views
from tests.models.problems import accuracy, fit, make_fold


def test_it_finds_a_class_in_the_small_difference_of_two_skewed_columns():
    random = np.random.default_rng(0)
    shared, labels = random.lognormal(size=600), np.arange(600) % 2
    x = np.column_stack([shared, shared + 0.05 * labels, random.integers(2, size=600)])
    fold = make_fold(x + 0.005 * random.normal(size=x.shape), labels)
    fitted = fit("mlp-ensemble:members=2,layers=1,epochs=10", fold)
    assert accuracy(fitted, fold) > 0.95
    first, second = (member.scores(fitted.views(fold.x)) for member in fitted.members)
    assert not np.allclose(first, second, atol=1e-3)


def test_equal_values_get_the_middle_of_their_ranks():
    x = np.repeat([[0.0], [1.0], [50.0]], [200, 600, 200], axis=0)
    np.testing.assert_allclose(Views.fit(x)(np.array([[1.0]]))[0, 0], 0, atol=0.01)
