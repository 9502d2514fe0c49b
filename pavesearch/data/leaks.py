"""Reporting copies, and keeping them out of the training part of a ready-made split."""

from dataclasses import replace
from itertools import compress

import numpy as np

from pavesearch.data.dataset import Dataset
from pavesearch.data.groups import renumber
from pavesearch.data.text import counted, listed

_UNITS = {"images": "picture", "table": "row"}


def copy_notes(dataset: Dataset) -> list[str]:
    def named(rows: list[int]) -> str:
        other = next((row for row in rows if dataset.labels[row] != dataset.labels[rows[0]]), rows[1])
        return f"{dataset.names[rows[0]]} = {dataset.names[other]}"

    if not dataset.copies:
        return []
    kind = "duplicate or near-duplicate picture" if dataset.kind == "images" else "duplicate row"
    extra = sum(len(rows) - 1 for rows in dataset.copies)
    notes = [f"{counted(extra, kind)}, never split from the original ({named(dataset.copies[0])})."]
    if conflicts := [named(rows) for rows in dataset.copies if np.ptp(dataset.labels[rows])]:
        notes.append(f"The same {_UNITS[dataset.kind]} has two labels: {listed(conflicts)}.")
    return notes


def without_test_copies(dataset: Dataset) -> Dataset:
    """The user's test part stays as it is, so it is the training rows that give way."""
    if (test := dataset.fixed_test) is None:
        return dataset
    kept = np.ones(len(dataset), dtype=bool)
    for rows in dataset.copies:
        if test[rows].any():
            kept[rows] = test[rows]
    notes = list(dataset.notes)
    if dropped := list(compress(dataset.names, ~kept)):
        count = counted(len(dropped), f"training {_UNITS[dataset.kind]}")
        notes.append(f"Left out {count} that the test part also holds: {listed(dropped)}.")
    if shared := len(np.intersect1d(dataset.groups[kept & ~test], dataset.groups[test])):
        notes.append(
            f"The ready-made split has {counted(shared, 'group')} on both sides, so its scores will be "
            "too high. Without it, splits are drawn by group."
        )
    position = (np.cumsum(kept) - 1).tolist()
    copies = ([position[row] for row in rows if kept[row]] for rows in dataset.copies)
    return replace(
        dataset,
        labels=dataset.labels[kept],
        names=list(compress(dataset.names, kept)),
        groups=renumber(dataset.groups[kept]),
        notes=notes,
        copies=[rows for rows in copies if len(rows) > 1],
        fixed_test=test[kept],
        table=dataset.table[kept] if dataset.kind == "table" else dataset.table,
        paths=list(compress(dataset.paths, kept)),
        digests=list(compress(dataset.digests, kept)),
        sizes=dataset.sizes[kept] if dataset.kind == "images" else dataset.sizes,
    )
