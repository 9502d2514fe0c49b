"""Several feature sets side by side: `a+b`."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pavesearch.errors import InputError
from pavesearch.features.base import FeatureSet, Stages
from pavesearch.hashing import stable_key
from pavesearch.plugins import format_spec, unknown
from pavesearch.search.space import Domain


class Join(FeatureSet):
    """Settings are named `part.setting`; a bare name sets every part that has it.

    A subclass with a `name` is a ready-made join, such as `texture`.
    """

    def __init__(self, *members: FeatureSet) -> None:
        self._origin = self.name
        self._parts: dict[str, FeatureSet] = {}
        for part in (part for member in members for part in member.parts):
            if not part.tabular:
                raise InputError(f"{part.spec} gives pictures, not columns, so it cannot be joined.")
            if part not in self.parts:  # `texture+lbp` holds lbp once
                count = 1 + sum(other.name == part.name for other in self.parts)
                self._parts[part.name if count == 1 else f"{part.name}_{count}"] = part
        self.name = self.name or "+".join(self._parts)
        self.gpus = max(part.gpus for part in self.parts)
        self.cached = all(part.cached for part in self.parts)
        self.pretrained = any(part.pretrained for part in self.parts)
        self._initial = self.settings

    @property
    def parts(self) -> tuple[FeatureSet, ...]:
        return tuple(self._parts.values())

    @property
    def settings(self) -> dict[str, Any]:
        return {
            f"{label}.{name}": value
            for label, part in self._parts.items()
            for name, value in part.settings.items()
        }

    @property
    def changed(self) -> dict[str, Any]:
        settings, changed = self.settings, {}
        for full_name, value in settings.items():
            if value != self._initial[full_name]:
                name = full_name.rpartition(".")[2]
                shared = all(part.settings.get(name, value) == value for part in self.parts)
                changed[name if shared else full_name] = value
        return changed

    @property
    def spec(self) -> str:
        if self._origin:
            return format_spec(self._origin, self.changed)
        return "+".join(part.spec for part in self.parts)

    @property
    def key(self) -> str:
        return stable_key([part.key for part in self.parts])

    def columns(self) -> list[str] | None:
        if not all(part.columns() for part in self.parts):
            return None
        return [f"{label}.{name}" for label, part in self._parts.items() for name in part.columns() or ()]

    def column_names(self, width: int) -> list[str]:
        widths = [len(part.columns() or ()) for part in self.parts]
        if widths.count(0) == 1:
            widths[widths.index(0)] = width - sum(widths)
        if 0 in widths or sum(widths) != width:
            return super().column_names(width)
        return [
            f"{label}.{name}"
            for (label, part), part_width in zip(self._parts.items(), widths, strict=True)
            for name in part.column_names(part_width)
        ]

    def with_settings(self, **settings: Any) -> Self:
        parts = dict(self._parts)
        for full_name in sorted(settings, key=lambda name: "." in name):  # a part's own setting wins
            owner, _, name = full_name.rpartition(".")
            labels = [label for label in parts if owner in ("", label) and name in parts[label].settings]
            if not labels:
                raise unknown(f"{self.name} setting", full_name, self.settings)
            for label in labels:
                parts[label] = parts[label].with_settings(**{name: settings[full_name]})
        return self._with_parts(parts)

    def space(self) -> dict[str, Domain]:
        return {
            f"{label}.{name}": domain
            for label, part in self._parts.items()
            for name, domain in part.space().items()
        }

    def for_workers(self) -> FeatureSet:
        return self._with_parts({label: part.for_workers() for label, part in self._parts.items()})

    def extract(self, encoded: Sequence[bytes], device: str = "cpu") -> np.ndarray:
        return np.hstack([part.extract(encoded, device) for part in self.parts])

    def pictures(self, image: np.ndarray) -> Stages:
        stages: Stages = {}
        for label, part in self._parts.items():
            for caption, picture in part.pictures(image).items():
                stages[caption if caption == "Image" else f"{label}: {caption}"] = picture
        return stages

    def _with_parts(self, parts: dict[str, FeatureSet]) -> Self:
        other = copy.copy(self)
        other._parts = parts
        return other
