"""The names and small phrases that tables, figures and sentences share."""

from collections.abc import Iterable, Mapping

from pavesearch.data import text

counted = text.counted

TEST_METRICS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "kappa": "Kappa",
    "informedness": "Informedness",
    "auc": "AUC",
}
CLASS_METRICS = {
    "recall": "Recall",
    "precision": "Precision",
    "f1": "F1",
    "specificity": "Specificity",
    "npv": "NPV",
    "car": "CAR (one-vs-rest)",
    "auc": "AUC",
    "kappa": "Kappa",
}


def metric_name(metric: str) -> str:
    """A metric as it reads inside a sentence."""
    special = {"macro_f1": "macro F1", "auc": "AUC", "cv_score": "cross-validation score"}
    return special.get(metric, metric.replace("_", " "))


def measure_name(measure: str) -> str:
    return metric_name(measure) if measure == "cv_score" else f"test {metric_name(measure)}"


def gap(difference: float) -> str:
    return f"{abs(difference):.3f}" if abs(difference) >= 0.0005 else "under 0.001"


def listed(names: Iterable[str], limit: int = 4) -> str:
    """`a, b and c`. A longer list ends in a count of the rest."""
    parts = list(names)
    if len(parts) > limit:
        return text.listed(parts, limit - 1)
    return " and ".join(filter(None, [text.listed(parts[:-1], limit), *parts[-1:]]))


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_phrase(p: float) -> str:
    return f"p {'' if p < 0.001 else '= '}{p_value(p)}"


def setting(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def settings(values: Mapping[str, object]) -> str:
    """`a = 1, b = 2`, without a mask, whose hex digits tell a reader nothing."""
    return ", ".join(f"{name} = {setting(value)}" for name, value in values.items() if name != "mask")
