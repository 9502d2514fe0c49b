"""Classification metrics, all derived from a confusion matrix. An undefined ratio is 0."""

from collections.abc import Callable

import numpy as np


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts with one row per true class and one column per predicted class."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom != 0)


def _one_vs_rest(confusion: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Numerator and denominator of each per-class metric."""
    tp = confusion.diagonal().astype(float)
    fn, fp = confusion.sum(axis=1) - tp, confusion.sum(axis=0) - tp
    tn = confusion.sum() - tp - fn - fp
    return {
        "car": (tp + tn, tp + tn + fp + fn),
        "precision": (tp, tp + fp),
        "recall": (tp, tp + fn),
        "npv": (tn, tn + fn),
        "specificity": (tn, tn + fp),
        "f1": (2 * tp, 2 * tp + fp + fn),
        "kappa": (2 * (tp * tn - fn * fp), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
    }


def per_class_metrics(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """One-vs-rest metrics. `car` is the papers' "classification accuracy rate", not true accuracy."""
    return {name: _ratio(*parts) for name, parts in _one_vs_rest(confusion).items()}


def undefined_metrics(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Which of `per_class_metrics` are 0 only because their denominator is."""
    return {name: bottom == 0 for name, (_, bottom) in _one_vs_rest(confusion).items()}


def accuracy(confusion: np.ndarray) -> float:
    return float(confusion.trace() / confusion.sum())


def balanced_accuracy(confusion: np.ndarray) -> float:
    support = confusion.sum(axis=1)
    return float((confusion.diagonal()[support > 0] / support[support > 0]).mean())


def macro_f1(confusion: np.ndarray) -> float:
    """Mean F1 of the classes that occur or are predicted, as in scikit-learn."""
    involved = confusion.sum(axis=0) + confusion.sum(axis=1)
    return float((2 * confusion.diagonal()[involved > 0] / involved[involved > 0]).mean())


def kappa(confusion: np.ndarray) -> float:
    chance = float(confusion.sum(axis=0) @ confusion.sum(axis=1)) / float(confusion.sum()) ** 2
    return (accuracy(confusion) - chance) / (1 - chance) if chance < 1 else 0.0


def informedness(confusion: np.ndarray) -> float:
    """1 − mean(FNR + FPR) over the classes: the cost of Hoang et al. (2022), turned into a score."""
    rates = per_class_metrics(confusion)
    return float((rates["recall"] + rates["specificity"] - 1)[confusion.sum(axis=1) > 0].mean())


def auc(is_positive: np.ndarray, score: np.ndarray) -> float:
    """Area under the ROC curve: the chance that a positive outscores a negative, ties counting half."""
    positives, negatives = score[is_positive], np.sort(score[~is_positive])
    if not len(positives) or not len(negatives):
        return 0.0
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / (2 * len(negatives)))


# What a search may maximise. Each is also a column of results.csv.
METRICS: dict[str, Callable[[np.ndarray], float]] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "macro_f1": macro_f1,
    "kappa": kappa,
    "informedness": informedness,
}
