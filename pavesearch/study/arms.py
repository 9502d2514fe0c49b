"""How users and recipes describe what to compare."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

from pavesearch.errors import InputError
from pavesearch.features import FeatureSet, create_features
from pavesearch.models import Model, create_model
from pavesearch.plugins import parse_spec, unknown
from pavesearch.search import Domain, Mask, searcher_name
from pavesearch.search.registry import Searcher

Features = str | FeatureSet | Callable[..., Any]


@dataclass(frozen=True)
class Selection:
    """Search a mask over the columns. A trial scores weight × metric + (1 − weight) × share dropped."""

    transfer: Literal["threshold", "sigmoid"] = "threshold"
    weight: float = 0.99
    cap: int | None = None
    joint: bool = False  # search the model's parameters along with the mask
    control: bool = False  # no search: one random mask, as large as the one that the stage before chose

    def __post_init__(self) -> None:
        Mask(1, self.cap, self.transfer)
        if not isinstance(self.weight, int | float) or not 0 <= self.weight <= 1:
            raise InputError(f"A selection's weight must be from 0 to 1, got {self.weight!r}.")

    @classmethod
    def parse(cls, spec: str) -> "Selection":
        """From text such as `sigmoid:weight=0.7,cap=50`."""
        transfer, settings = parse_spec(spec)
        for name in settings.keys() - {"weight", "cap", "joint"}:
            raise unknown("selection setting", name, ["weight", "cap", "joint"])
        return cls(transfer, **settings)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Stage:
    """One step that is searched or fitted on training rows.

    The last stage of an arm is tested. An earlier one passes on what it chose: feature settings, a mask,
    or a network's learnt features. In an ensemble every stage is a member, and none depends on another.
    """

    model: str | Model
    searcher: Searcher = "none"
    _: KW_ONLY
    features: Features | None = None  # for a member of an ensemble, instead of the arm's
    space: Mapping[str, Domain] | None = None  # instead of the model's own
    published: Mapping[str, Any] = field(default_factory=dict)  # the candidate of the searcher `none`
    feature_space: Mapping[str, Domain] | bool = False  # True: the feature set's own
    select: Selection | None = None
    oversample: bool = False  # repeat training rows of the rarer classes, up to the commonest
    budget: int | None = None  # instead of the study's
    metric: str | None = None  # instead of the study's


@dataclass(frozen=True)
class Arm:
    """One named line of a comparison."""

    name: str
    stages: Sequence[Stage]
    features: Features | None = None  # None for a table, or for a network's own pixels
    _: KW_ONLY
    copies: int = 0  # augmented copies of each training image
    seeded_as: str | None = None  # another arm's name: search as it does, as a control must
    ensemble: bool = False  # blend the stages, with weights chosen on held-out rows
    threshold: str | None = None  # tune decision thresholds: `f1`, `recall=0.9` or `recall=0.9,class=NAME`


def cross(
    features: Sequence[Features | None],
    models: Sequence[str | Model],
    searchers: Sequence[Searcher],
    *,
    select: Selection | None = None,
    search_features: bool = False,
) -> list[Arm]:
    """Every combination, named `features/model/searcher`. A network takes pixels, whatever else is listed."""
    described = [None if each is None else create_features(each) for each in features]
    pictures: list[FeatureSet | None] = [each for each in described if each and not each.tabular]
    tables = [each for each in described if each not in pictures]
    arms = []
    for model in map(create_model, models):
        for chosen in (pictures or [None]) if model.images else (tables or pictures):
            for searcher in searchers:
                name = "/".join([*([chosen.spec] if chosen else []), model.spec, searcher_name(searcher)])
                stage = Stage(model, searcher, feature_space=search_features and not model.images)
                arm = Arm(name, [stage], chosen)
                arms += _with_selection(arm, select) if select and not model.images else [arm]
    return arms


def _with_selection(arm: Arm, select: Selection) -> list[Arm]:
    """The arm with a mask, and beside it the same model on a random mask of equal size."""
    selecting = replace(arm.stages[0], select=select)
    chosen = replace(arm, name=f"{arm.name}/selected", stages=[selecting])
    control = Stage(selecting.model, select=replace(select, control=True))
    return [
        chosen,
        replace(arm, name=f"{arm.name}/random mask", stages=[selecting, control], seeded_as=chosen.name),
    ]
