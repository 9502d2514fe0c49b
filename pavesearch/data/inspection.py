"""What `pavesearch inspect` shows, and folders of images that have no labels."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pavesearch.data.folders import list_images
from pavesearch.data.loading import Source, read_dataset
from pavesearch.data.scanning import refuse_unreadable, scan_images
from pavesearch.data.splits import check_splittable
from pavesearch.data.text import counted, listed, printable
from pavesearch.errors import InputError


@dataclass(frozen=True)
class Inspection:
    """Plain data about a dataset; `text` is the same for reading. Counts leave out unreadable files."""

    source: str
    kind: str
    rows: int
    class_rows: dict[str, int]
    class_groups: dict[str, int]
    grouping: str
    columns: list[str]
    size_range: list[tuple[int, int]]  # the smallest and the largest image
    duplicates: list[list[str]]
    notes: list[str]
    unreadable: dict[str, str]
    problem: str | None  # why the data cannot be split

    @property
    def usable(self) -> bool:
        return not self.unreadable and self.problem is None

    @property
    def text(self) -> str:
        unit = "image" if self.kind == "images" else "row"
        if self.kind == "images":
            shape = " to ".join(f"{width}x{height}" for width, height in dict.fromkeys(self.size_range))
            shape += " pixels"
        else:
            shape = f"{counted(len(self.columns), 'feature')} ({listed(self.columns)})"
        width = max(map(len, ["class", *self.class_rows]))
        lines = [f"{self.source}: {counted(self.rows, unit)} of {shape}", ""]
        lines.append(f"{'class':<{width}}  {unit + 's':>9}  {'groups':>9}")
        lines += [
            f"{name:<{width}}  {n:>9,}  {self.class_groups[name]:>9,}" for name, n in self.class_rows.items()
        ]
        lines += ["", self.grouping, *self.notes]
        if self.duplicates:
            lines += ["", f"Duplicates ({counted(len(self.duplicates), 'set')}):"]
            lines += [f"  {listed(names)}" for names in self.duplicates[:20]]
            lines += ["  ..."] * (len(self.duplicates) > 20)
        if self.unreadable:
            lines += ["", f"Unreadable, to be replaced or removed ({counted(len(self.unreadable), 'file')}):"]
            lines += [f"  {name}: {fault}" for name, fault in self.unreadable.items()]
        if self.problem:
            lines += ["", self.problem]
        return "\n".join(lines)


class Unlabelled(NamedTuple):
    names: list[str]
    paths: list[Path]
    digests: list[str]


def inspect_data(source: Source, *, label: str | None = None, groups: str | None = None) -> Inspection:
    dataset, unreadable = read_dataset(source, label=label, groups=groups, skip_unreadable=True)
    problem = None
    try:
        check_splittable(dataset)
    except InputError as error:
        problem = str(error)
    groups_of = {name: dataset.groups[dataset.labels == n] for n, name in enumerate(dataset.classes)}
    by_area = dataset.sizes[np.argsort(dataset.sizes.prod(axis=1))].tolist()
    return Inspection(
        source=dataset.source,
        kind=dataset.kind,
        rows=len(dataset),
        class_rows={name: len(members) for name, members in groups_of.items()},
        class_groups={name: len(np.unique(members)) for name, members in groups_of.items()},
        grouping=dataset.grouping,
        columns=dataset.columns,
        size_range=[(width, height) for width, height in by_area[:1] + by_area[-1:]],
        duplicates=[[dataset.names[row] for row in rows] for rows in dataset.copies],
        notes=dataset.notes,
        unreadable=unreadable,
        problem=problem,
    )


def load_unlabelled(source: str | os.PathLike[str]) -> Unlabelled:
    """One image, or all under a folder whatever its layout. Unreadable ones are refused."""
    path = Path(source).expanduser().absolute()
    folder, names = (path.parent, [path.name]) if path.is_file() else (path, list_images(path)[0])
    paths = [folder / name for name in names]
    names = [printable(name) for name in names]
    scan = scan_images(paths)
    refuse_unreadable(str(folder), {names[row]: scan.faults[row] for row in sorted(scan.faults)})
    return Unlabelled(names, paths, scan.digests)
