"""A benchmark from start to end: open or create its folder, and do the runs that its journal lacks."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

from rich.console import Console

from pavesearch.cluster.connect import connected
from pavesearch.cluster.threaded import run_to_end
from pavesearch.hashing import derive_seed, stable_key
from pavesearch.records.bench import BenchFile, BenchFolder, BenchSpec
from pavesearch.records.journal import JournalWriter, Trial
from pavesearch.study.bench_plan import BenchPlan
from pavesearch.study.display import showing
from pavesearch.study.lifecycle import about_now, explaining_full_disk, mark_finished, raise_failures
from pavesearch.study.progress import Progress, heartbeat
from pavesearch.study.settings import Venue

if TYPE_CHECKING:
    from pavesearch.cluster.session import Session

_LIBRARIES = ("cmaes", "minionpy", "ioh")
# Enough waiting runs to fill the batches of a large cluster, without holding a million in memory.
_RUNS_AT_ONCE = 4096


class _Run(NamedTuple):
    arm: str
    repeat: int
    function: int
    centred: bool


def conduct_bench(plan: BenchPlan, folder: BenchFolder, venue: Venue, console: Console) -> None:
    """The caller holds the folder's lock."""
    about = about_now(venue.user, _LIBRARIES, source=plan.spec.suite)
    bench = BenchFile(spec=plan.spec, about=about)
    if folder.study_file.exists():
        stored = folder.read_bench()
        about = stored.about.model_copy(update={"command": about.command})
        bench = BenchFile(spec=stored.spec.extended_by(plan.spec), about=about)
    progress, missing = _take_stock(plan.spec, bench.spec, folder)
    if not missing:
        console.print("Every run is finished already.")
        mark_finished(folder, progress)
        return
    with connected(venue.address, venue.cpus) as shared, explaining_full_disk(folder):
        from pavesearch.cluster.session import Session

        session = Session(shared=shared, user=venue.user, study=folder.path.name, cpus=venue.cpus, gpus=0)
        runner = _Runner(plan, session, progress, venue.trial_limit)
        folder.write_bench(bench)
        with (
            heartbeat(folder, progress),
            showing(progress, console),
            closing(JournalWriter(folder.journal)) as journal,
        ):
            run_to_end(runner.finish(missing, journal))


def _take_stock(wanted: BenchSpec, whole: BenchSpec, folder: BenchFolder) -> tuple[Progress, list[_Run]]:
    """In a benchmark's progress, a trial is one evaluation of a function."""
    progress = Progress([arm.name for arm in whole.arms], repeats=whole.runs_per_arm)
    done = {_Run(r["arm"], r["repeat"], r["function"], r["centred"]) for r in folder.journalled_runs()}
    # Case by case, so that the optimizers can be compared while the rest is still running.
    runs = (_Run(arm.name, *case) for case in wanted.cases() for arm in wanted.arms)
    missing = [run for run in runs if run not in done]
    for run in (*done, *missing):
        progress.arms[run.arm].planned_trials += whole.budget
    for run in done:
        _count(progress, run, whole.budget)
    return progress, missing


def _count(progress: Progress, run: _Run, evaluations: int) -> None:
    progress.arms[run.arm].trials += evaluations
    progress.arms[run.arm].runs += 1


class _Runner:
    def __init__(self, plan: BenchPlan, session: "Session", progress: Progress, time_limit: float) -> None:
        from pavesearch.cluster.units import Job

        self._plan, self._session, self._progress, self._time_limit = plan, session, progress, time_limit
        needs = session.needs(threads=1, gpus=0)
        # Workers keep a job under its key, and other benchmarks may use the same workers.
        self._jobs = {
            arm.name: Job(stable_key(arm.model_dump(), plan.spec.budget), plan.works[arm.name], needs)
            for arm in plan.spec.arms
        }
        self._failures: list[str] = []

    async def finish(self, missing: list[_Run], journal: JournalWriter) -> None:
        waiting = iter(missing)
        async with self._session.working(), asyncio.TaskGroup() as group:
            for _ in range(min(len(missing), _RUNS_AT_ONCE)):
                group.create_task(self._work_through(waiting, journal))
        raise_failures(self._failures)

    async def _work_through(self, waiting: Iterator[_Run], journal: JournalWriter) -> None:
        from pavesearch.cluster.units import Unit

        for run in waiting:
            function = replace(self._plan.functions[run.function], shifted=not run.centred)
            # A centred run has the seed of its shifted twin, so that only the optimum's place differs.
            seed = derive_seed(self._plan.spec.seed, run.repeat, run.arm, run.function)
            unit = Unit(self._jobs[run.arm], "run", (function, seed), None, self._time_limit)
            outcome = await self._session.run(unit)
            if outcome.error:
                name = self._plan.spec.functions[run.function].name
                self._failures.append(f"{run.arm} on {name}, repeat {run.repeat}: {outcome.error}")
                continue
            record = {**run._asdict(), "seed": seed, "seconds": round(outcome.seconds, 6), **outcome.value}
            journal.append(cast(Trial, record))
            _count(self._progress, run, record["evaluations"])
