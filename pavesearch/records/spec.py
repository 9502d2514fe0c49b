"""What a study is, as stored in `study.json`: everything that decides its results."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from pavesearch.errors import InputError

FORMAT_VERSION = 1


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class SelectionSpec(Record):
    """Feature selection. A trial scores weight × metric + (1 − weight) × share of columns dropped."""

    transfer: Literal["threshold", "sigmoid"]
    weight: float
    cap: int | None
    control: bool  # one random mask, as large as the one that the stage before chose


class StageSpec(Record):
    model: str  # with its fixed settings, as in "svm:multiclass=ovr"
    model_version: str
    searcher: str
    budget: int
    metric: str
    space: dict[str, dict[str, Any]]  # feature settings are named "features.SETTING"
    published: dict[str, Any] = {}  # the candidate that the searcher `none` tries
    select: SelectionSpec | None = None  # adds the parameter "mask"
    oversample: bool = False
    race: float | None = None  # how many standard errors a candidate may trail by; None for no racing
    features: str | None = None  # what a member of an ensemble reads
    features_key: str | None = None


class ArmSpec(Record):
    name: str
    features: str  # "table" for a table's own columns
    features_key: str
    copies: int = 0  # augmented copies of each training image
    seeded_as: str | None = None  # the arm whose searches it repeats, as a control does
    ensemble: bool = False  # the last stage blends the others
    threshold: str | None = None  # what thresholds are tuned for: "f1", or "recall=0.9,class=NAME"
    stages: tuple[StageSpec, ...]

    @property
    def is_control(self) -> bool:
        return any(stage.select and stage.select.control for stage in self.stages)


class DataSpec(Record):
    kind: Literal["images", "table"]
    fingerprint: str
    rows: int
    classes: tuple[str, ...]


class Growing(Record):
    """A specification that can gain repeats and named arms."""

    repeats: int
    arms: tuple[Any, ...]

    def extended_by(self, wanted: Self) -> Self:
        """This study with the repeats and arms that `wanted` adds. Any other change is refused by name."""
        growing = {"repeats", "arms"}
        changes = list(_differences("", self.model_dump(exclude=growing), wanted.model_dump(exclude=growing)))
        stored = {arm.name: arm for arm in self.arms}
        for arm in wanted.arms:
            if arm.name in stored:
                changes += _differences(f"arm {arm.name}: ", stored[arm.name].model_dump(), arm.model_dump())
        if changes:
            raise InputError(f"{changes[0]}. Keep the setting, or choose another --out.")
        added = tuple(arm for arm in wanted.arms if arm.name not in stored)
        return self.model_copy(
            update={"repeats": max(self.repeats, wanted.repeats), "arms": self.arms + added}
        )


class StudySpec(Growing):
    data: DataSpec
    seed: int
    split: Literal["random", "leave-one-group-out"] = "random"
    test_size: float
    folds: int
    threads: int
    metric: str
    time_budget: float | None = None  # seconds
    arms: tuple[ArmSpec, ...]


def _differences(field: str, stored: Any, wanted: Any) -> Iterator[str]:
    if isinstance(stored, tuple | list) and isinstance(wanted, tuple | list) and len(stored) == len(wanted):
        stored, wanted = dict(enumerate(stored)), dict(enumerate(wanted))
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in {**stored, **wanted}:
            yield from _differences(f"{field}{key}.", stored.get(key), wanted.get(key))
    elif stored != wanted:
        yield f"The folder holds a study with {field.rstrip('.')} = {stored!r}, not {wanted!r}"


class About(Record):
    """Facts for readers. None of them decides a result."""

    owner: str
    created: str  # ISO 8601, UTC
    command: str  # resumes the study
    source: str
    recipe: str | None = None
    grouping: str = ""
    notes: tuple[str, ...] = ()
    versions: dict[str, str]


class StudyFile(Record):
    format: int = FORMAT_VERSION
    spec: StudySpec
    about: About
