"""The loop: all unfinished runs of a study, interleaved, so that no generation barrier idles the cluster."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from pavesearch.cluster.session import Session
from pavesearch.errors import StudyError
from pavesearch.records import TEST
from pavesearch.records.folder import StudyFolder
from pavesearch.records.journal import JournalWriter, read_journal
from pavesearch.study import exhibits
from pavesearch.study.images import Images
from pavesearch.study.matrices import Matrices
from pavesearch.study.plan import Plan, PlannedArm
from pavesearch.study.progress import Progress
from pavesearch.study.repeat import Repeat, RunError, Workshop
from pavesearch.study.run import Recorded, Run
from pavesearch.study.settings import Venue

# Enough runs at once to fill the cluster, and few enough that workers keep what they prepared for them.
_RUNS_PER_CPU = 2
_FEWEST_RUNS = 8


async def finish_runs(
    plan: Plan,
    missing: list[tuple[int, PlannedArm]],
    splits: np.ndarray,
    folder: StudyFolder,
    session: Session,
    venue: Venue,
    progress: Progress,
    say: Callable[[str], None],
) -> None:
    dataset = plan.dataset
    matrices = Matrices(session, venue.row_cache, Images(dataset.paths, dataset.digests), say)
    workshop = Workshop(plan, venue, session, matrices)
    failures: list[str] = []

    async def finish(run: Run) -> None:
        try:
            folder.write_run(*await run.finish())
            progress.arms[run.arm.spec.name].runs += 1
        except RunError as error:
            failures.append(f"Arm {run.arm.spec.name}, repeat {run.repeat.number}: {error}")

    with closing(JournalWriter(folder.journal)) as journal:
        async with session.working(), asyncio.TaskGroup() as group:
            await _introduce_features(workshop, [arm for _, arm in missing], folder, splits[0], say)
            active: set[asyncio.Task[None]] = set()
            for run in _runs(workshop, missing, splits, _recorded(folder, missing), journal, progress):
                while len(active) >= max(_FEWEST_RUNS, _RUNS_PER_CPU * session.cpus):
                    _, active = await asyncio.wait(active, timeout=1, return_when=asyncio.FIRST_COMPLETED)
                active.add(group.create_task(finish(run)))
    if failures:
        others = f" ({len(failures) - 1} more runs failed too.)" if len(failures) > 1 else ""
        raise StudyError(min(failures) + others)


def _recorded(folder: StudyFolder, missing: list[tuple[int, PlannedArm]]) -> dict[tuple[int, str], Recorded]:
    recorded: dict[tuple[int, str], Recorded] = defaultdict(dict)
    wanted = {(repeat, arm.spec.name) for repeat, arm in missing}
    for trial in read_journal(folder.journal):
        if (run := (trial["repeat"], trial["arm"])) in wanted:
            recorded[run][trial["stage"], trial["index"]] = trial
    return recorded


def _runs(
    workshop: Workshop,
    missing: list[tuple[int, PlannedArm]],
    splits: np.ndarray,
    recorded: dict[tuple[int, str], Recorded],
    journal: JournalWriter,
    progress: Progress,
) -> Iterator[Run]:
    """Made one at a time, so that a repeat's memory is freed with its last run."""
    repeat = None
    for number, arm in missing:
        if not repeat or repeat.number != number:
            repeat = Repeat(workshop, number, splits[number])
        yield Run(arm, repeat, recorded.pop((number, arm.spec.name), {}), journal, progress)


async def _introduce_features(
    workshop: Workshop,
    arms: list[PlannedArm],
    folder: StudyFolder,
    fold_of: np.ndarray,
    say: Callable[[str], None],
) -> None:
    """Build each arm's matrix, warn of long waits, and keep what the report shows of the features."""
    dataset, train = workshop.plan.dataset, np.flatnonzero(fold_of != TEST)
    distinct = list({arm.spec.name: arm for arm in arms}.values())
    all_inputs = await asyncio.gather(*map(workshop.first_inputs, distinct))
    cautions = {
        stage.model.caution(len(train), inputs.width())
        for arm, inputs in zip(distinct, all_inputs, strict=True)
        for stage in arm.stages
    }
    for caution in sorted(filter(None, cautions)):
        say(caution)
    for features, inputs in {
        arm.spec.features: i for arm, i in zip(distinct, all_inputs, strict=True)
    }.items():
        if inputs.names:
            x = (await inputs.matrix.read())[: len(dataset)]
            exhibits.store_data_exhibits(folder, dataset, features, inputs.names, x, train)
