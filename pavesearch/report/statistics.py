"""Tests of paired differences, curves of a ranking classifier, and what a search's trials show."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

ALPHA = 0.05
EXACT_WILCOXON_LIMIT = 50
# Equal scores reached by different sums differ in their last bits; they must still tie.
DECIMALS = 12


@dataclass(frozen=True)
class TTest:
    p: float = np.nan
    margin: float = np.nan  # half the width of the 1 − ALPHA interval


def corrected_t_test(differences: np.ndarray, test_to_train: float, rows: float = np.inf) -> TTest:
    """The resampled t-test of Nadeau and Bengio (2003), two-sided.

    Splits of one dataset overlap, so the variance of the mean is (1/R + n_test/n_train) · s².
    Models that differ by d on `rows` scored rows disagree on at least d · rows of them, and such a count
    varies by about its square root. So s² is at least d / rows, however alike a few differences happen to be.
    """
    differences, repeats = differences.round(DECIMALS), len(differences)
    if repeats < 2:
        return TTest()
    if np.ptp(differences) == 0:
        # Scores are coarse, so a few differences can be equal by chance, which would make t infinite.
        # All they then show is a common sign.
        return TTest(p=2.0 ** (1 - repeats) if differences[0] else 1.0)
    variance = max(differences.var(ddof=1), abs(differences.mean()) / rows)
    error = np.sqrt((1 / repeats + test_to_train) * variance)
    return TTest(
        p=float(2 * stdtr(repeats - 1, -abs(differences.mean()) / error)),
        margin=float(stdtrit(repeats - 1, 1 - ALPHA / 2) * error),
    )


def wilcoxon(differences: np.ndarray) -> float:
    """Two-sided p of the signed-rank test. Zeros are dropped, and ties share their mean rank.

    SciPy's takes longer to import than the rest of a report to compute, and is not exact under ties.
    """
    differences = differences.round(DECIMALS)
    differences = differences[differences != 0]
    _, which, ties = np.unique(abs(differences), return_inverse=True, return_counts=True)
    doubled_ranks = (2 * ties.cumsum() - ties + 1)[which]
    smaller = min(doubled_ranks[differences > 0].sum(), doubled_ranks[differences < 0].sum())
    if len(differences) > EXACT_WILCOXON_LIMIT:
        return float(2 * ndtr((2 * smaller - doubled_ranks.sum()) / np.linalg.norm(doubled_ranks)))
    ways = np.zeros(smaller + 1)  # of giving signs so that the positive ranks add up to each sum
    ways[0] = 1
    for rank in doubled_ranks:
        ways[rank:] += ways[:-rank]
    return min(1.0, float(2 * ways.sum() / 2.0 ** len(differences)))


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment. NaN marks a test that was not made: it stays, and does not count."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _hits_and_alarms(is_positive: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """True and false positives as the threshold falls through each distinct score."""
    order = np.argsort(-score)
    last_of_tie = np.flatnonzero(np.diff(score[order], append=-np.inf))
    hits = is_positive[order].cumsum()[last_of_tie]
    return hits, last_of_tie + 1 - hits


def roc_curve(is_positive: np.ndarray, score: np.ndarray, alarm_rates: np.ndarray) -> np.ndarray:
    """The true positive rate at each of the given false positive rates."""
    hits, alarms = _hits_and_alarms(is_positive, score)
    return np.interp(alarm_rates, np.r_[0, alarms] / alarms[-1], np.r_[0, hits] / hits[-1])


def precision_curve(is_positive: np.ndarray, score: np.ndarray, recalls: np.ndarray) -> np.ndarray:
    """The precision at the first threshold that reaches each of the given recalls, with a hit at least."""
    hits, alarms = _hits_and_alarms(is_positive, score)
    return (hits / (hits + alarms))[np.searchsorted(hits / hits[-1], recalls.clip(min=1 / hits[-1]))]


def pareto_front(cost: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The positions of the points that no other matches on both counts, cheapest first."""
    order = np.lexsort((-score, cost))
    return order[np.diff(np.maximum.accumulate(score[order]), prepend=-np.inf) > 0]


def main_effects(factors: list[np.ndarray], score: np.ndarray, sweeps: int = 20) -> np.ndarray:
    """The share of the score's variance that each factor explains in an additive model.

    A factor gives each trial a level from 0 up. Backfitting keeps one factor from taking the credit for
    another that the searcher moved along with it. What noise alone would explain is subtracted.
    """
    effects = np.zeros((len(factors), len(score)))
    residual = score - score.mean()
    for _ in range(sweeps):
        for levels, effect in zip(factors, effects, strict=True):
            residual += effect
            effect[:] = (np.bincount(levels, residual) / np.bincount(levels).clip(min=1))[levels]
            residual -= effect
    freedom = np.array([len(np.unique(levels)) - 1 for levels in factors])
    noise = (residual**2).sum() / max(len(score) - 1 - freedom.sum(), 1)
    explained = (effects.var(axis=1) - noise * freedom / len(score)).clip(min=0)
    return explained / (max(score.var(), explained.sum()) or 1)
