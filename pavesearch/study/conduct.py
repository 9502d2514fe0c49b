"""A study from start to end: open or create its folder, do what is missing, and write its tables."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from rich.console import Console

from pavesearch.cluster.connect import connected, is_private
from pavesearch.cluster.threaded import run_to_end
from pavesearch.data import Dataset
from pavesearch.features import FeatureSet
from pavesearch.models.family import AnyFamily
from pavesearch.records.folder import StudyFolder
from pavesearch.records.spec import StudyFile
from pavesearch.study import exhibits, shortcuts
from pavesearch.study.compiling import compiling, load_numba_in_workers
from pavesearch.study.display import showing
from pavesearch.study.final_model import FinalModel
from pavesearch.study.lifecycle import about_now, explaining_full_disk, mark_finished
from pavesearch.study.plan import Plan, PlannedArm
from pavesearch.study.progress import Progress, heartbeat
from pavesearch.study.settings import Venue
from pavesearch.study.splits import draw_split

_LIBRARIES = ("numba", "scikit-learn", "lightgbm", "torch", "timm")


def conduct(
    plan: Plan, folder: StudyFolder, venue: Venue, console: Console, *, recipe: str | None, keep: str | None
) -> None:
    """The caller holds the folder's lock."""
    data = plan.dataset
    about = about_now(
        venue.user, _LIBRARIES, source=data.source, recipe=recipe, grouping=data.grouping, notes=data.notes
    )
    study = StudyFile(spec=plan.spec, about=about)
    if folder.study_file.exists():
        stored = folder.read_study()
        kept = stored.about.model_dump(include={"owner", "created", "versions"})
        study = StudyFile(spec=stored.spec.extended_by(plan.spec), about=about.model_copy(update=kept))
    progress, missing = _take_stock(plan, study, folder)
    final = FinalModel(plan, study, folder, keep, about.versions, console.print)
    if not missing:
        console.print("Every run is finished already.")
        if not final.due():
            mark_finished(folder, progress)
            return
    # Stored splits are kept, so that a later way of drawing them cannot unpair old arms from new ones.
    stored_splits = list(folder.read_splits())
    new = range(len(stored_splits), study.spec.repeats)
    splits = np.array([*stored_splits, *(draw_split(plan.dataset, plan.spec, repeat) for repeat in new)])
    arms = [arm for _, arm in missing]
    _fetch_weights(arms, plan.dataset, venue)

    with _ray_for(arms, venue) as shared, explaining_full_disk(folder):
        from pavesearch.cluster.session import Session
        from pavesearch.study.loop import Loop
        from pavesearch.study.repeat import Workshop

        session = Session(
            shared=shared, user=venue.user, study=folder.path.name, cpus=venue.cpus, gpus=venue.gpus
        )
        session.needs(plan.spec.threads, gpus=0)
        folder.write_study(study)
        folder.write_rows(plan.dataset.names, plan.dataset.labels, plan.dataset.groups)
        folder.write_splits(splits)
        exhibits.store_samples(folder, plan.dataset)
        shortcuts.store_traits(folder, plan.dataset)
        loop = Loop(Workshop(plan, venue, session, console.print), folder, splits, missing, progress)
        with heartbeat(folder, progress), showing(progress, console):
            run_to_end(loop.finish(final.complete))


@contextmanager
def _ray_for(arms: list[PlannedArm], venue: Venue) -> Iterator[bool]:
    """`connected`, with the arms' code compiled meanwhile if the workers are on this machine."""
    local = arms if is_private(venue.address) else []
    models = [stage.model for arm in local for stage in arm.stages]
    names = [
        name for each in models for name in (each.members if isinstance(each, AnyFamily) else [each.name])
    ]
    with ExitStack() as stack:
        with compiling([part.name for part in _feature_parts(local)], names) as is_cold:
            shared = stack.enter_context(connected(venue.address, venue.cpus))
            if is_cold:
                load_numba_in_workers()
        yield shared


def _feature_parts(arms: list[PlannedArm]) -> set[FeatureSet]:
    feature_sets = [arm.features for arm in arms] + [stage.features for arm in arms for stage in arm.stages]
    return {part for features in filter(None, feature_sets) for part in features.parts}


def _fetch_weights(arms: list[PlannedArm], dataset: Dataset, venue: Venue) -> None:
    """Weights that cannot be had are bad input, to be reported before anything starts."""
    for arm in arms:
        for stage in arm.stages:
            _ = stage.for_workers
    for part in _feature_parts(arms):
        if part.pretrained and len(venue.row_cache.read(part.key, dataset.digests)[1]):
            part.for_workers()


def _take_stock(
    plan: Plan, study: StudyFile, folder: StudyFolder
) -> tuple[Progress, list[tuple[int, PlannedArm]]]:
    progress = Progress([arm.name for arm in study.spec.arms], study.spec.repeats)
    finished = folder.read_runs()
    for run in finished:
        progress.count_earlier(run)
    done = {(run.repeat, run.arm) for run in finished}
    wanted = ((repeat, arm) for repeat in range(plan.spec.repeats) for arm in plan.arms)
    missing = [(repeat, arm) for repeat, arm in wanted if (repeat, arm.spec.name) not in done]
    for _, arm in missing:
        progress.arms[arm.spec.name].planned_trials += sum(stage.planned_trials for stage in arm.stages)
    return progress, missing
