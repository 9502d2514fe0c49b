import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from pavesearch import metrics

pairs = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=40).filter(
    lambda rows: len({truth for truth, _ in rows}) > 1
)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@given(pairs)
def test_metrics_agree_with_scikit_learn(rows):
    truth, predicted = np.array(rows).T
    confusion = metrics.confusion_matrix(truth, predicted, 4)
    assert metrics.accuracy(confusion) == pytest.approx(reference.accuracy_score(truth, predicted))
    assert metrics.balanced_accuracy(confusion) == pytest.approx(
        reference.balanced_accuracy_score(truth, predicted)
    )
    assert metrics.macro_f1(confusion) == pytest.approx(reference.f1_score(truth, predicted, average="macro"))
    assert metrics.kappa(confusion) == pytest.approx(reference.cohen_kappa_score(truth, predicted))

    label = truth[0]
    own = {name: values[label] for name, values in metrics.per_class_metrics(confusion).items()}
    positive, called = truth == label, predicted == label
    assert own == pytest.approx(
        {
            "car": reference.accuracy_score(positive, called),
            "precision": reference.precision_score(positive, called, zero_division=0),
            "recall": reference.recall_score(positive, called),
            "npv": reference.precision_score(~positive, ~called, zero_division=0),
            "specificity": reference.recall_score(~positive, ~called),
            "f1": reference.f1_score(positive, called),
            "kappa": reference.cohen_kappa_score(positive, called),
        }
    )
    assert metrics.auc(positive, predicted) == pytest.approx(reference.roc_auc_score(positive, predicted))


def test_informedness_is_one_less_the_mean_error_rates():
    # FNR 0.2 and FPR 0.4 for the first class, and the reverse for the second.
    assert metrics.informedness(np.array([[8, 2], [4, 6]])) == pytest.approx(0.4)


def test_a_class_that_is_never_predicted_has_its_precision_flagged():
    assert metrics.undefined_metrics(np.array([[5, 0], [3, 0]]))["precision"].tolist() == [False, True]
