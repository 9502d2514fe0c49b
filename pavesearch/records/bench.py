"""The folder of a benchmark of optimizers: its specification, and a journal with one line per run."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, cast

from pavesearch.errors import InputError
from pavesearch.records.files import write_csv
from pavesearch.records.folder import StudyFolder
from pavesearch.records.journal import read_journal
from pavesearch.records.spec import About, Growing, Record

if TYPE_CHECKING:
    import pandas as pd

BENCH_FORMAT = 1
BENCH_FILE = "bench.json"
RESULT_COLUMNS = [
    *("searcher", "function", "repeat", "evaluations", "error", "value", "seconds"),
    *("suite", "dimensions", "seed"),
]


class FunctionSpec(Record):
    name: str
    dimensions: int
    radius: float  # the box is [-radius, radius] on every side
    optimum: float
    shiftable: bool


class OptimizerSpec(Record):
    name: str
    settings: dict[str, Any]
    version: str  # follows the code of a user's own optimizer


class BenchSpec(Growing):
    suite: str
    functions: tuple[FunctionSpec, ...]
    budget: int
    seed: int
    centred_repeats: int  # this many repeats are also run with each optimum moved to the centre
    checkpoints: tuple[int, ...]  # the evaluations after which a trace holds the best value so far
    arms: tuple[OptimizerSpec, ...]

    @property
    def outline(self) -> str:
        counts = {"function": len(self.functions), "optimizer": len(self.arms), "repeat": self.repeats}
        parts = (f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return f"{self.suite}: {', '.join(parts)}, a budget of {self.budget:,}"

    @property
    def runs_per_arm(self) -> int:
        return sum(1 for _ in self.cases())

    def cases(self) -> Iterator[tuple[int, int, bool]]:
        """What each optimizer is run on: repeat, function, and whether its optimum is moved to the centre."""
        for repeat in range(self.repeats):
            for index, function in enumerate(self.functions):
                yield repeat, index, False
                if function.shiftable and repeat < self.centred_repeats:
                    yield repeat, index, True


class BenchFile(Record):
    format: int = BENCH_FORMAT
    spec: BenchSpec
    about: About


class BenchRun(TypedDict):
    arm: str
    repeat: int
    function: int  # its place in the specification
    centred: bool
    seed: int
    evaluations: int
    value: float  # the least that was found
    position: list[float]  # where
    trace: list[float | None]  # the least so far at each checkpoint; None while every evaluation has failed
    seconds: float


def is_bench(path: str | Path) -> bool:
    return BenchFolder(path).study_file.is_file()


class BenchFolder(StudyFolder):
    """It has a study's lock, state file and journal. `bench.json` stands in the place of `study.json`."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self.study_file = self.path / BENCH_FILE

    def writing(self) -> AbstractContextManager[None]:  # type: ignore[override]
        if StudyFolder(self.path).study_file.is_file():
            raise InputError(f"{self.path} holds a study of models, not a benchmark. Choose another --out.")
        return super().writing()

    def read_bench(self) -> BenchFile:
        return self._read_versioned(BenchFile, BENCH_FORMAT)

    def write_bench(self, bench: BenchFile) -> None:
        self.write_study(bench)

    def journalled_runs(self) -> Iterator[BenchRun]:
        return cast(Iterator[BenchRun], read_journal(self.journal))


def runs_table(spec: BenchSpec, runs: Iterator[BenchRun]) -> "pd.DataFrame":
    """A row per run, in the order of the specification. `error` is f − f*."""
    import pandas as pd

    places = {arm.name: place for place, arm in enumerate(spec.arms)}
    rows = []
    for run in sorted(runs, key=lambda run: (places[run["arm"]], run["function"], run["repeat"])):
        function = spec.functions[run["function"]]
        rows.append(
            {
                **run,
                "searcher": run["arm"],
                "function": function.name,
                "error": run["value"] - function.optimum,
                "suite": spec.suite,
                "dimensions": function.dimensions,
            }
        )
    table = pd.DataFrame(rows, columns=[*RESULT_COLUMNS, "centred", "trace"])
    return table.astype({"error": float, "centred": bool})


def write_bench_tables(folder: BenchFolder) -> "pd.DataFrame":
    """Write results.csv, and centred.csv for the runs that only measure bias. Return the results."""
    runs = runs_table(folder.read_bench().spec, folder.journalled_runs())
    results = runs.loc[~runs["centred"], RESULT_COLUMNS].reset_index(drop=True)
    write_csv(folder.path / "results.csv", results)
    write_csv(folder.path / "centred.csv", runs.loc[runs["centred"], RESULT_COLUMNS])
    return results
