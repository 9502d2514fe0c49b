"""Telling a row id from a feature. In a table that was once sorted by class, an id gives the label away."""

import re

import numpy as np

from pavesearch.data.text import name_key

_ID_NAME = re.compile(
    r"(?:.* )?(?:id|uid|uuid)|id .*|idx|index|instance|serial|#|n[or°º]\.?"
    r"|unnamed: \d+|level 0|__index level \d+__"
    r"|(?:row|record|sample|instance|serial)(?: ?(?:id|idx|index|no\.?|nr|num|number))?"
)
# Fewer values than this count up, or avoid each other, by chance.
_LEAST_VALUES = 8
_TELLING_COLLISIONS = 3


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name_key(name)) or re.search(r"[a-z](?:Id|ID)$", name))


def id_evidence(values: np.ndarray, labels: np.ndarray) -> str | None:
    """Why these values number the rows, or None if they look like measurements."""
    known = ~np.isnan(values)
    values, labels = values[known], labels[known]
    if len(values) < _LEAST_VALUES:
        return None
    whole = bool((values == np.round(values)).all())
    distinct = np.unique(values)
    collisions = len(values) - len(distinct)
    if len(distinct) < _LEAST_VALUES:
        return None
    steps = np.diff(distinct)
    if not collisions and np.allclose(steps, steps[0], rtol=1e-4, atol=0):
        return "its values count up in equal steps"
    if not whole:
        return None
    # Whole-number measurements repeat at least as often as uniform draws from their range do.
    span = (distinct[-1] - distinct[0]) / steps.min() + 1
    expected = len(values) + span * np.expm1(len(values) * np.log1p(-1 / span))
    if expected >= _TELLING_COLLISIONS and collisions <= expected / 4 - _TELLING_COLLISIONS / 4:
        return "its whole numbers hardly ever repeat"
    if not collisions and abs(np.sign(np.diff(values)).sum()) == len(values) - 1:
        return "its whole numbers follow the order of the rows"
    classes = np.unique(labels)
    if not collisions and np.count_nonzero(np.diff(labels[np.argsort(values)])) < len(classes):
        return "its whole numbers never repeat, and run through the classes one after another"
    if all((np.diff(np.sort(values[labels == label])) == 1).all() for label in classes):
        return "it counts the rows of each class"
    return None
