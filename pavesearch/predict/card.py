"""What a saved model says about itself."""

from collections.abc import Iterator
from typing import Any

from pavesearch.models.blend import Blend
from pavesearch.models.thresholds import Goal
from pavesearch.records.spec import Record

Size = tuple[int, int]  # width, height


class FeaturePart(Record):
    name: str
    settings: dict[str, Any]  # preprocessing included
    own: bool  # a user's code, which is never stored
    identity: str  # changes whenever the same settings would give other values
    backbone: str | None  # the name of its pretrained weights


class PatchSizes(Record):
    """Of the training images."""

    median: Size
    smallest: Size
    largest: Size


class Evidence(Record):
    """How the arm did in the study. The saved fit has seen every row, so it has no test of its own."""

    repeats: int
    metric: str
    cv_score: float
    recall: tuple[float, ...]  # per class, over the repeats' test rows together
    precision: tuple[float, ...]


class Card(Record):
    key: str  # names what was fitted: the data, the arm and its parameters
    arm: str
    stages: tuple[dict[str, Any], ...]  # the `model` and `params` of each
    classes: tuple[str, ...]
    thresholds: tuple[float, ...] | None = None  # per class; without them the largest score decides
    threshold_goal: str | None = None
    features: tuple[FeaturePart, ...]  # none for a table
    other_features: tuple[tuple[FeaturePart, ...], ...] = ()  # what else an ensemble's members read
    columns: tuple[str, ...]  # those that a table needs
    patches: PatchSizes | None
    data: str
    class_counts: tuple[int, ...]
    grouping: str
    evidence: Evidence
    versions: dict[str, str]

    def __str__(self) -> str:
        evidence, width = self.evidence, max(map(len, ("Class", *self.classes)))
        unit = "images of about {} x {} pixels".format(*self.patches.median) if self.patches else "rows"
        rows = zip(self.classes, self.class_counts, evidence.recall, evidence.precision, strict=True)
        return "\n".join(
            [
                f"Arm {self.arm}, fitted on {self.data}: {sum(self.class_counts):,} {unit}. {self.grouping}",
                f"Cross-validated {evidence.metric}: {evidence.cv_score:.3f}. Repeats: {evidence.repeats}.",
                f"{'Class':{width}}     Rows  Test recall  Test precision",
                *(f"{name:{width}} {n:8,} {recall:12.3f} {share:15.3f}" for name, n, recall, share in rows),
                *self._decision(),
                "Versions: " + ", ".join(f"{name} {version}" for name, version in self.versions.items()),
            ]
        )

    def _decision(self) -> Iterator[str]:
        if self.stages and self.stages[-1]["model"] == Blend.name:
            weighted = zip(self.stages, self.stages[-1]["params"]["weights"], strict=False)
            yield "Ensemble of: " + "; ".join(
                " on ".join(filter(None, (stage["model"], stage.get("features")))) + f", weight {weight:.2g}"
                for stage, weight in weighted
                if weight
            )
        if self.thresholds:
            named = ", ".join(
                f"{name}: {value:.3g}" for name, value in zip(self.classes, self.thresholds, strict=True)
            )
            aim = Goal.parse(self.threshold_goal or "f1").in_words()
            yield f"Decision thresholds, tuned for {aim}. {named}"
