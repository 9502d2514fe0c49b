"""The loop: all unfinished runs of a study, interleaved, so that no generation barrier idles the cluster."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing

import numpy as np

from pavesearch.records import TEST
from pavesearch.records.folder import StudyFolder
from pavesearch.records.journal import JournalWriter, read_journal
from pavesearch.study import exhibits
from pavesearch.study.lifecycle import raise_failures
from pavesearch.study.plan import PlannedArm
from pavesearch.study.progress import Progress
from pavesearch.study.repeat import Repeat, RunError, Workshop
from pavesearch.study.run import finish_run
from pavesearch.study.stage_search import Recorded, RunContext

# Enough runs at once to fill the cluster, and few enough that workers keep what they prepared for them.
_RUNS_PER_CPU = 2
_FEWEST_RUNS = 8


class Loop:
    def __init__(
        self,
        workshop: Workshop,
        folder: StudyFolder,
        splits: np.ndarray,
        missing: list[tuple[int, PlannedArm]],
        progress: Progress,
    ) -> None:
        self._workshop, self._folder, self._splits = workshop, folder, splits
        self._missing, self._progress = missing, progress
        self._failures: list[str] = []

    async def finish(self, afterwards: Callable[[Workshop], Awaitable[None]]) -> None:
        """`afterwards` has the cluster once every run has succeeded."""
        arms = list({arm.spec.name: arm for _, arm in self._missing}.values())
        self._say_what_to_expect(arms)
        with closing(JournalWriter(self._folder.journal)) as journal:
            async with self._workshop.session.working(), asyncio.TaskGroup() as group:
                await self._introduce_features(arms)
                active: set[asyncio.Task[None]] = set()
                for run in self._runs(journal):
                    while len(active) >= self._runs_at_once():
                        _, active = await asyncio.wait(active, timeout=1, return_when=asyncio.FIRST_COMPLETED)
                    active.add(group.create_task(self._finish(run)))
                if active:
                    await asyncio.wait(active)
                if not self._failures:
                    await afterwards(self._workshop)
        raise_failures(self._failures)

    def _runs_at_once(self) -> int:
        return max(_FEWEST_RUNS, _RUNS_PER_CPU * self._workshop.session.cpus)

    async def _finish(self, run: RunContext) -> None:
        # Every run gets the same slice of a time budget, however early or late its turn.
        turns = math.ceil(len(self._missing) / self._runs_at_once())
        seconds_allowed = (self._workshop.plan.spec.time_budget or math.inf) / turns
        try:
            self._folder.write_run(*await finish_run(run, seconds_allowed))
            self._progress.arms[run.arm.spec.name].runs += 1
        except RunError as error:
            self._failures.append(f"Arm {run.arm.spec.name}, repeat {run.repeat.number}: {error}")

    def _runs(self, journal: JournalWriter) -> Iterator[RunContext]:
        """Made one at a time, so that a repeat's memory is freed with its last run."""
        recorded: dict[tuple[int, str], Recorded] = {
            (number, arm.spec.name): defaultdict(dict) for number, arm in self._missing
        }
        for trial in read_journal(self._folder.journal):
            if (key := (trial["repeat"], trial["arm"])) in recorded:
                recorded[key][trial["stage"]][trial["index"]] = trial
        repeat = None
        for number, arm in self._missing:
            if not repeat or repeat.number != number:
                repeat = Repeat(self._workshop, number, self._splits[number])
            yield RunContext(arm, repeat, recorded.pop((number, arm.spec.name)), journal, self._progress)

    def _say_what_to_expect(self, arms: list[PlannedArm]) -> None:
        """Where networks will run, and what will be slow. It comes before any work."""
        workshop, rows = self._workshop, int((self._splits[0] != TEST).sum())
        lines: dict[str, None] = {}  # an ordered set
        for arm in arms:
            columns = arm.features.columns() or () if arm.features else workshop.plan.dataset.columns
            for model in (stage.model for stage in arm.stages):
                gpus = workshop.session.needs(1, model.gpus).gpus
                if model.gpus:
                    lines[
                        f"Each {model.name} trial runs on {f'{gpus:g} of a GPU' if gpus else 'the CPU'}."
                    ] = None
                if not gpus and (caution := model.caution(rows, len(columns))):
                    lines[caution] = None
        for line in lines:
            workshop.say(line)

    async def _introduce_features(self, arms: list[PlannedArm]) -> None:
        """Build each arm's matrix, and keep what the report shows of the features."""
        workshop, train = self._workshop, np.flatnonzero(self._splits[0] != TEST)
        firsts = await asyncio.gather(*(workshop.first_inputs(arm.features, arm.spec.copies) for arm in arms))
        for features, inputs in dict(zip((arm.spec.features for arm in arms), firsts, strict=True)).items():
            if inputs.names:
                x = (await inputs.matrix.read())[: len(workshop.plan.dataset)]
                exhibits.store_data_exhibits(
                    self._folder, workshop.plan.dataset, features, inputs.names, x, train
                )
