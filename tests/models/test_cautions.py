from sklearn.ensemble import BaggingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from pavesearch import Estimator


def test_a_users_kernel_machine_gets_a_caution_wherever_it_sits():
    for estimator in (SVC(), make_pipeline(BaggingClassifier(SVC()))):
        assert "SVC's fitting time" in Estimator(estimator, {}).caution(84_000, 28)
        assert Estimator(estimator, {}).caution(8_400, 28) is None
    assert Estimator(LinearSVC(), {}).caution(84_000, 28) is None
