import numpy as np
import pytest

from pavesearch.metrics import confusion_matrix, macro_f1
from pavesearch.models.blend import Blend, choose_blend, stack
from pavesearch.models.thresholds import decide, for_f1, for_recall
from pavesearch.models.training import softmax

PRIOR = np.array([0.8, 0.15, 0.05])


def evidence(rows, seed):
    """Labels, and two independent views of them as log likelihoods."""
    random = np.random.default_rng(seed)
    labels = random.choice(3, rows, p=PRIOR)
    return labels, np.eye(3)[labels] + random.normal(size=(2, rows, 3))


def test_a_blend_recovers_the_true_probabilities_and_drops_noise():
    labels, (first, second) = evidence(20_000, 0)
    noise = softmax(np.random.default_rng(1).normal(size=first.shape))
    stacked = stack([softmax(2 * first), noise, softmax(second / 4)])
    params = choose_blend(stacked, labels, 3)
    assert params["weights"] == pytest.approx([0.5, 0, 4], rel=0.06)
    truth = softmax(first + second + np.log(PRIOR))
    assert np.abs(Blend().fit(None, params).scores(stacked) - truth).max() < 0.05


@pytest.mark.parametrize("scores", [np.eye(2), np.full((2, 2), 0.5), np.eye(2)[::-1]])
def test_perfect_useless_or_wrong_members_leave_a_finite_blend(scores):
    labels = np.arange(40) % 2
    params = choose_blend(stack([scores[labels]] * 2), labels, 2)
    assert np.isfinite(params["weights"] + params["biases"]).all()
    assert max(params["weights"]) > 0
    assert sum(for_f1(scores[labels], labels)) == pytest.approx(1)


def test_thresholds_for_f1_come_close_to_the_best_on_new_rows():
    (labels, (tuning, _)), (new_labels, (new, _)) = evidence(3000, 0), evidence(20_000, 1)

    def f1(thresholds):
        predicted = decide(softmax(new + np.log(PRIOR)), thresholds).argmax(axis=1)
        return macro_f1(confusion_matrix(new_labels, predicted, 3))

    grid = np.geomspace(0.1, 1, 10)
    best, tuned = (
        max(f1((1, a, b)) for a in grid for b in grid),
        for_f1(softmax(tuning + np.log(PRIOR)), labels),
    )
    assert f1(tuned) > best - 0.01 > f1(None) + 0.03


def test_a_threshold_gives_the_recall_on_average_even_from_few_rows():
    new_labels, (new, _) = evidence(20_000, 1000)
    recalls = []
    for seed in range(200):
        labels, (tuning, _) = evidence(400, seed)
        decided = decide(softmax(new[new_labels == 2]), for_recall(softmax(tuning), labels, 2, 0.9))
        recalls.append(np.mean(decided.argmax(axis=1) == 2))
    assert 0.9 < np.mean(recalls) < 0.94


def test_with_two_classes_a_threshold_is_the_usual_one():
    scores = np.array([[0.81, 0.19], [0.79, 0.21]])
    assert decide(scores, (0.8, 0.2)).argmax(axis=1).tolist() == [0, 1]
