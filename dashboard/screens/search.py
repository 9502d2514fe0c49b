"""How one arm's searcher went through its space."""

from pathlib import Path

import streamlit as st

from pavesearch.report.sections import search

from .. import controls
from ..choosing import choose_arm, choose_study
from ..layout import Flow, note, show

ALL = "all"


def page(root: Path) -> None:
    if not (chosen := choose_study(root, [3, 3, 2, 1])):
        return
    study, slots = chosen
    with slots[0]:
        arm = choose_arm(study)
    stage, stages = arm.searched_stage, arm.spec.stages
    if len(stages) > 1:
        names = [f"{number}: {spec.model} by {spec.searcher}" for number, spec in enumerate(stages)]
        with slots[1]:
            stage = controls.one_of("Stage", "stage", range(len(stages)), stage, names.__getitem__)
    searched, flow = search.Search(arm, stage), Flow()
    flow.add(search.bound_hints, searched)
    flow.add(search.failures, [arm])
    flow.add(search.stopped_early, searched)
    if searched.trials.empty:
        note(f"No trial of {arm.spec.name} has a score in this stage.", "verdict")
        return
    with slots[2 if len(stages) > 1 else 1]:
        repeat = controls.one_of("Repeat", "repeat", searched.trials["repeat"].unique().tolist())
    if not searched.domains:
        note(f"{arm.spec.name} tries fixed settings in this stage, so there is no search to show.", "verdict")
    if len(searched.domains) > 1:
        left, right = st.columns(2, gap="medium")
        with left:
            _population(searched, repeat)
        with right:
            show(search.importance, searched)
            show(search.pareto, searched, repeat)
    else:
        flow.add(search.pareto, searched, repeat)
    for part in (search.parallel_coordinates, search.trajectories, search.best_trials):
        flow.add(part, searched, repeat)


def _population(searched: search.Search, repeat: int) -> None:
    figure, (across, up) = st.container(), st.columns(2)
    with across:
        x = controls.one_of("Across", "x", searched.parameters)
    with up:
        y = controls.one_of("Up", "y", [name for name in searched.parameters if name != x])
    generations = searched.of_repeat(repeat)["generation"].unique().tolist()
    generation = controls.one_along("Generation", "generation", [*generations, ALL])
    with figure:
        show(search.population, searched, repeat, [x, y], None if generation == ALL else generation)
