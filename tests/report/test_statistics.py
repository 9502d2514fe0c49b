import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pavesearch.metrics import auc
from pavesearch.report import statistics

small_differences = st.lists(st.integers(-3, 3), min_size=1, max_size=9).map(np.array)


@pytest.mark.parametrize("repeats", [2, 7, 20, 50])
def test_wilcoxon_is_scipys_exact_test(repeats):
    differences = np.random.default_rng(repeats).normal(0.4, 1, repeats)
    assert statistics.wilcoxon(differences) == pytest.approx(
        stats.wilcoxon(differences, method="exact").pvalue
    )


def test_wilcoxon_on_many_tied_repeats_is_scipys_normal_approximation():
    differences = np.random.default_rng(0).integers(-3, 5, 90) / 60
    expected = stats.wilcoxon(differences, method="asymptotic").pvalue
    assert statistics.wilcoxon(differences) == pytest.approx(expected)


@given(small_differences)
def test_wilcoxon_with_ties_counts_every_assignment_of_signs(differences):
    kept = differences[differences != 0]
    ranks = stats.rankdata(abs(kept))
    sums = [abs(np.dot(signs, ranks)) for signs in itertools.product([-1, 1], repeat=len(kept))]
    expected = np.mean(np.array(sums) >= abs(np.dot(np.sign(kept), ranks)))
    assert statistics.wilcoxon(differences / 60) == pytest.approx(expected)


def test_the_corrected_test_matches_a_hand_calculation():
    # Mean 0.02, variance 0.0001: t = 0.02 / sqrt((1/3 + 1/6) * 0.0001) = sqrt(8), with 2 degrees of freedom.
    test = statistics.corrected_t_test(np.array([0.01, 0.02, 0.03]), test_to_train=1 / 6)
    assert test.p == pytest.approx(1 - np.sqrt(8 / 10))
    assert test.margin == pytest.approx(4.302653 * np.sqrt(0.00005))


def test_without_overlap_the_corrected_test_is_students():
    differences = np.random.default_rng(1).normal(0.5, 1, 12)
    ours, students = statistics.corrected_t_test(differences, 0), stats.ttest_1samp(differences, 0)
    assert ours.p == pytest.approx(students.pvalue)
    assert differences.mean() + ours.margin == pytest.approx(students.confidence_interval().high)


def test_equal_differences_are_not_infinitely_certain():
    assert statistics.corrected_t_test(np.array([0.8 - 0.7, 0.3 - 0.2]), 0.25).p == 0.5
    assert statistics.corrected_t_test(np.array([0.1 + 0.2 - 0.3, 0, 0]), 0.25).p == 1
    assert np.isnan(statistics.corrected_t_test(np.array([0.4]), 0.25).p)


def test_holm_steps_down_and_skips_tests_that_were_not_made():
    adjusted = statistics.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.6])
    np.testing.assert_allclose(statistics.holm(np.array([0.7, 0.8])), [1, 1])


def test_the_area_under_the_roc_curve_is_the_auc_even_with_tied_scores():
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.3
    score = (random.random(300) + 0.4 * truth).round(1)
    rates = np.linspace(0, 1, 20001)
    area = np.trapezoid(statistics.roc_curve(truth, score, rates), rates)
    assert area == pytest.approx(auc(truth, score), abs=1e-4)


def test_precision_is_taken_where_each_recall_is_first_reached():
    truth, score = np.array([1, 0, 1, 0, 1, 0], bool), np.array([0.9, 0.8, 0.7, 0.5, 0.5, 0.1])
    precisions = statistics.precision_curve(truth, score, np.array([0, 0.3, 0.6, 1]))
    np.testing.assert_allclose(precisions, [1, 1, 2 / 3, 3 / 5])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=20))
def test_the_pareto_front_holds_the_points_that_none_dominates(points):
    expected = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)}
    front = statistics.pareto_front(*np.array(points, float).T)
    assert [points[place] for place in front] == sorted(expected)


def test_a_parameter_that_only_moved_along_with_another_gets_no_credit():
    random = np.random.default_rng(0)
    cause = random.integers(0, 5, 2000)
    follower = np.where(random.random(2000) < 0.7, cause, random.integers(0, 5, 2000))
    score = cause + random.normal(0, np.sqrt(2), 2000)  # half of the variance is noise
    shares = statistics.main_effects([follower, cause, random.integers(0, 5, 2000)], score)
    np.testing.assert_allclose(shares, [0, 0.5, 0], atol=0.04)


def test_nothing_explains_a_constant_score():
    assert statistics.main_effects([np.arange(30) % 3], np.full(30, 0.5)).tolist() == [0]


def test_one_image_in_each_of_two_repeats_is_no_evidence():
    one_of_45 = np.array([0.0229, 0.0256])
    assert statistics.corrected_t_test(one_of_45, 3 / 7).p < 0.05
    assert statistics.corrected_t_test(one_of_45, 3 / 7, rows=45).p > 0.4
