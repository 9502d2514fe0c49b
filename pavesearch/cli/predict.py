"""`predict` and `evaluate`."""

import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pavesearch.cli.options import Commands, add_command, add_data
from pavesearch.errors import InputError, StudyError

if TYPE_CHECKING:
    import argparse

    from pavesearch.predict.photos import Inspector
    from pavesearch.predict.survey import Survey

RENAMINGS: dict[str, Any] = {"action": "append", "default": [], "metavar": "OLD=NEW,..."}
_CHUNK_SECONDS = 3600.0


def predict(
    model: str,
    paths: list[str],
    out: str,
    features: str | None,
    address: str | None,
    user: str | None,
    cpus: int | None,
    **tiling: Any,
) -> None:
    """Classify patches, whole photos or a table with a saved model.

    Whole photos also get overlays, a row each, and a map where they have a position. The same command
    again resumes.
    """
    from pavesearch.predict.photos import Inspector, Tiling
    from pavesearch.predict.saved import load
    from pavesearch.predict.survey import Survey
    from pavesearch.records.files import write_csv

    if cpus is not None and cpus < 1:
        raise InputError(f"--cpus must be at least 1, got {cpus}.")
    target = _table_file(out, paths)
    options = Tiling(**{name: value for name, value in tiling.items() if value is not None})
    saved = load(model, features=features)
    if saved.features is None:
        write_csv(target, table := saved.predict(paths))
        print(f"Wrote {len(table):,} predictions to {target}.")
        return
    survey = Survey(Inspector(saved, options, cpus=1 if address else cpus), paths, target)
    with survey.open():
        if address:
            _spread(survey, address, user, cpus)
        else:
            survey.work_here()
        summary = survey.finish()
    if survey.resumed:
        print(f"Resumed: {survey.resumed:,} files were done already.")
    print(f"Wrote {summary.patches + summary.tiles:,} predictions to {target}.")
    if summary.photos:
        written = (path for path in (survey.photos_file, survey.overlays, survey.map_file) if path.exists())
        print(f"Whole photos: {summary.photos:,}. See {', '.join(map(str, written))}.")
    for notice in summary.notices(saved.card):
        print(notice, file=sys.stderr)
    if not summary.patches + summary.tiles:
        raise InputError("No image could be classified.")


@dataclass(frozen=True)
class _Inspection:
    inspector: "Inspector"

    def warm_up(self) -> None:
        """Nothing: these times are not reported."""

    def inspect(self, place: Any, chunk: Any) -> Any:
        return self.inspector.inspect(chunk)


def _spread(survey: "Survey", address: str, user: str | None, cpus: int | None) -> None:
    """This process reads the files and writes the results, so the nodes need no shared disk."""
    import asyncio
    import uuid

    from pavesearch.cluster.connect import connected
    from pavesearch.cluster.threaded import run_to_end
    from pavesearch.study.settings import default_user

    async def work(shared: bool) -> None:
        from pavesearch.cluster.session import Session
        from pavesearch.cluster.units import Job, Unit

        session = Session(
            shared=shared, user=user or default_user(), study=survey.out.name, cpus=cpus, gpus=None
        )
        job = Job(uuid.uuid4().hex, _Inspection(survey.inspector), session.needs(1, 0))
        pending = survey.pending()

        async def work_through_chunks() -> None:
            for chunk in pending:
                outcome = await session.run(Unit(job, "inspect", (chunk,), None, _CHUNK_SECONDS))
                if outcome.error:
                    raise StudyError(f"Classifying {chunk[0].name} failed. {outcome.error}")
                survey.record(chunk, outcome.value)

        # Two readers per CPU bound the photos that are in memory at once.
        async with session.working(), asyncio.TaskGroup() as group:
            for _ in range(2 * session.cpus):
                group.create_task(work_through_chunks())

    with connected(address) as shared:
        run_to_end(work(shared))


def evaluate(
    model: str,
    data: str,
    features: str | None,
    label: str | None,
    groups: str | None,
    mapping: list[str],
    merge: list[str],
    out: str | None,
) -> None:
    """Score a saved model on other labelled data, with intervals by photo."""
    from pavesearch.data import load_dataset
    from pavesearch.predict import evaluation
    from pavesearch.predict.saved import load
    from pavesearch.records.files import write_csv

    target, renamings = out and _table_file(out, [data]), (read_pairs(mapping), read_pairs(merge))
    saved = load(model, features=features)
    dataset = load_dataset(data, label=label, groups=groups, columns=saved.card.columns)
    result = evaluation.evaluate(saved, dataset, *renamings)
    print(f"{dataset.source}: {result.confusion.to_numpy().sum():,} rows scored. {dataset.grouping}")
    print(*dataset.notes, "Brackets hold 95% intervals, from resampling whole groups.\n", sep="\n")
    shown = result.metrics.assign(text=[_interval(*row) for row in result.metrics.iloc[:, 2:].to_numpy()])
    for _, row in shown[shown["class"] == ""].iterrows():
        print(f"{row['metric']:18} {row['text']}")
    by_class = shown[shown["class"] != ""].pivot_table("text", "metric", "class", "first", sort=False)
    print(f"\n{by_class.rename_axis(index=None, columns=None).to_string()}")
    print("car counts one class against the rest, so it is higher than accuracy.")
    print(f"\nTrue classes down, predicted across:\n{result.confusion.to_string()}")
    if target:
        write_csv(target, result.metrics)
    for notice in result.notices:
        print(notice, file=sys.stderr)


def _interval(value: float, low: float, high: float) -> str:
    if math.isnan(value):
        return "undefined"
    return f"{value:.3f}" if math.isnan(low) else f"{value:.3f} [{low:.3f}, {high:.3f}]"


def read_pairs(texts: list[str]) -> dict[str, str]:
    pairs = [piece.partition("=") for text in texts for piece in text.split(",")]
    for old, equals, _ in pairs:
        if not equals:
            raise InputError(f"Cannot read {old!r}: write OLD=NEW, with commas between several.")
    return {old.strip(): new.strip() for old, _, new in pairs}


def _table_file(out: str, inputs: list[str]) -> Path:
    path = Path(out).expanduser()
    is_input = path.resolve() in (Path(each).expanduser().resolve() for each in inputs)
    if path.suffix.lower() != ".csv" or path.is_dir() or is_input:
        raise InputError(f"--out must name a .csv file other than the input, not {out}.")
    return path


def _add_model(parser: "argparse.ArgumentParser") -> None:
    parser.add_argument("model", metavar="DIR", help="a study folder, or its model file")
    parser.add_argument(
        "--features", metavar="FILE.py:NAME", help="your own feature set, if the model was trained with one"
    )


def add_to(commands: Commands) -> None:
    _add_model(parser := add_command(commands, predict))
    parser.add_argument("paths", metavar="PATH", nargs="+", help="images, folders of them, or tables")
    parser.add_argument("--out", metavar="FILE.csv", required=True)
    parser.add_argument("--mm-per-pixel", type=float, metavar="MM", help="of the photos; they are rescaled")
    parser.add_argument("--training-mm-per-pixel", type=float, metavar="MM", help="of the training patches")
    parser.add_argument("--unsure-below", type=float, metavar="CONFIDENCE", help="default: 0.6")
    parser.add_argument("--cpus", type=int, metavar="N", help="for hand-made features, or of the cluster")
    parser.add_argument("--address", help="spread the photos over this Ray cluster: `auto` or HOST:PORT")
    parser.add_argument("--user", metavar="NAME", help="whose share of the cluster to use")

    _add_model(parser := add_command(commands, evaluate))
    add_data(parser)
    parser.add_argument(
        "--map", dest="mapping", help="rename the data's classes; OLD= leaves out", **RENAMINGS
    )
    parser.add_argument("--merge", help="rename the model's classes; several may become one", **RENAMINGS)
    parser.add_argument("--out", metavar="FILE.csv", help="also write the metrics there")
