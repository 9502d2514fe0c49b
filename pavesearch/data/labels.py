"""Class names and ready-made splits, however they are spelled."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pavesearch.data.limits import MAX_CLASSES, check_limit
from pavesearch.data.text import listed, name_key, natural_key, tidy

SPLIT_PARTS = {
    **dict.fromkeys(["train", "training", "train set", "training set"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "val set", "validation set"], "val"),
    **dict.fromkeys(["test", "testing", "test set", "testing set", "holdout"], "test"),
}


def encode_labels(labels: Sequence[str], notes: list[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """Classes in natural order, each under its commonest spelling, and each row's position in them."""
    spellings: dict[str, list[str]] = {}
    for label, _ in Counter(labels).most_common():
        spellings.setdefault(name_key(label), []).append(label)
        check_limit(len(spellings), MAX_CLASSES, "classes", "Check the labels, or name others with --label")
    ordered = [spellings[key] for key in sorted(spellings, key=natural_key)]
    notes.extend(
        f"Read as one class: {listed([repr(name) for name in names])}." for names in ordered if len(names) > 1
    )
    numbers = {name: number for number, names in enumerate(ordered) for name in names}
    return tuple(tidy(names[0]) for names in ordered), np.array([numbers[label] for label in labels])


def ready_made_test(parts: Sequence[str], notes: list[str]) -> np.ndarray | None:
    """Which rows are for testing, given each row's part: train, val or test."""
    present = set(parts)
    if "train" not in present or len(present) == 1:
        notes.append("The ready-made split lacks a training or a test part, so splits are drawn afresh.")
        return None
    tested = "test" if "test" in present else "val"
    test = np.array(parts) == tested
    notes.append(
        f"The ready-made split is kept: every repeat is tested on the {test.sum():,} of its {tested} part"
        + (", and val joins the training part." if len(present) == 3 else ".")
    )
    return test
