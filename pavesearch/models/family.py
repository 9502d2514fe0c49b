"""A choice among table models, as one conditional space."""

from dataclasses import replace
from typing import Any

from pavesearch.errors import InputError
from pavesearch.models import MODELS
from pavesearch.models.base import Fitted, Fold, Model, Params, Validation
from pavesearch.models.svm import DISTANCE_BYTES
from pavesearch.plugins import format_spec, unknown
from pavesearch.search.space import Choice, Domain

FAMILY = "family"
DEFAULT_FAMILIES = "svm/lightgbm/mlp/forest/logistic"


def _part(name: str, params: Params) -> dict[str, Any]:
    """One member's parameters, without its prefix."""
    return {
        key.removeprefix(f"{name}."): value for key, value in params.items() if key.startswith(f"{name}.")
    }


def _prefixed(name: str, params: Params) -> dict[str, Any]:
    return {f"{name}.{key}": value for key, value in params.items()}


class SharedFold:
    """A fold that each member prepares when its first candidate comes."""

    def __init__(self, fold: Fold, members: dict[str, Model]) -> None:
        self._fold, self._members = fold, members
        self._prepared: dict[str, Any] = {}
        # Workers read this once, so it has to cover what is not prepared yet.
        rows = len(fold.train) + len(fold.valid)
        distances = min(4 * len(fold.train) ** 2, DISTANCE_BYTES) if "svm" in members else 0
        self.nbytes = 10 * rows * fold.x.shape[1] * len(members) + distances

    def __getitem__(self, name: str) -> Any:
        if name not in self._prepared:
            self._prepared[name] = self._members[name].prepare(self._fold)
        return self._prepared[name]


class AnyFamily(Model):
    """`any:families=svm/lightgbm,svm.C=10`. A member's parameters carry its name, and exist only with it."""

    name = "any"
    defaults: dict[str, Any] = {}  # both are filled from the members
    domains: dict[str, Domain] = {}

    def __init__(self, families: str = DEFAULT_FAMILIES, **fixed: Any) -> None:
        names = list(dict.fromkeys(str(families).split("/")))
        tables = [name for name in MODELS if name != self.name and MODELS.load(name).images is None]
        for name in names:
            if name not in tables:
                raise unknown("table model in families", name, tables)
        self.members: dict[str, Model] = {name: _member(name, fixed) for name in names}
        self.version = "/".join(member.version for member in self.members.values())
        self.defaults, self.domains = {FAMILY: names[0]}, {FAMILY: Choice(names)}
        for name, member in self.members.items():
            self.defaults |= _prefixed(name, member.defaults)
            if fixed.get(FAMILY, name) == name:
                when = {} if FAMILY in fixed else {FAMILY: [name]}
                for key, domain in _prefixed(name, member.space()).items():
                    self.domains[key] = replace(
                        domain, when=when | _prefixed(name, domain.when or {}) or None
                    )
        super().__init__(**fixed)
        self.starts = self._starts()

    def _starts(self) -> list[Params]:
        """Each family's first start, then each one's second."""
        return [
            {FAMILY: name, **_prefixed(name, start)}
            for turn in range(2)
            for name, member in self.members.items()
            for start in (member.starts or [member.defaults])[turn : turn + 1]
            if self.fixed.get(FAMILY, name) == name
        ]

    @property
    def spec(self) -> str:
        families = "/".join(self.members)
        return format_spec(
            self.name, self.fixed | ({} if families == DEFAULT_FAMILIES else {"families": families})
        )

    def check(self, params: Params) -> None:
        for key in params.keys() - self.defaults.keys():
            raise unknown("any parameter", key, self.defaults)
        if params[FAMILY] not in self.members:
            raise unknown(FAMILY, str(params[FAMILY]), self.members)
        for name, member in self.members.items():
            member.check(_part(name, params))

    def caution(self, rows: int, columns: int) -> str | None:
        return " ".join(filter(None, (each.caution(rows, columns) for each in self.members.values()))) or None

    def cost(self, params: Params) -> float:
        return self.members[params[FAMILY]].cost(_part(params[FAMILY], params))

    def preload(self) -> None:
        for member in self.members.values():
            member.preload()

    def prepare(self, fold: Fold) -> SharedFold:
        return SharedFold(fold, self.members)

    def validate(self, prepared: SharedFold, params: Params) -> Validation:
        name = params[FAMILY]
        return self.members[name].validate(prepared[name], _part(name, params))

    def fit(self, fold: Fold, params: Params) -> Fitted:
        return self.members[params[FAMILY]].fit(fold, _part(params[FAMILY], params))


def _member(name: str, fixed: Params) -> Model:
    own = _part(name, fixed)
    try:
        return MODELS.load(name)(**own)
    except InputError as error:
        raise InputError(f"any: cannot set {', '.join(_prefixed(name, own))}. {error}") from error
