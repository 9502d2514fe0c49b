"""Choosing the study and the arm that a page is about, and following them as they run."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from pavesearch.report.bench_view import BenchView
from pavesearch.report.comparison import Comparison
from pavesearch.report.view import ArmView, StudyView

from . import controls
from .layout import note
from .library import Listing, find_studies, open_bench, open_study, stamp

FOLLOW_SECONDS = 4


def explain_empty(root: Path) -> None:
    note(f"There are no studies in {root} yet.", "verdict")
    st.write("Make a first one from generated images, or from your own, with one sub-folder per class:")
    demo, first = (shlex.quote(str(root / name)) for name in ("demo", "first"))
    st.code(f"pavesearch demo --out {demo}\npavesearch run PHOTOS --out {first}", "bash")


def readable_studies(root: Path, *, benches: bool = False) -> dict[str, Listing]:
    """The studies that can be opened. If there are none, the page says why."""
    found = find_studies(root)
    readable = {name: listing for name, listing in found.items() if listing.study}
    if not found:
        explain_empty(root)
        _await_first_study(root)
    for name in controls.wanted("study") if readable else found:
        if name not in readable:
            note(found[name].problem if name in found else f"There is no study {name} in {root}.", "problem")
    studies = {name: listing for name, listing in readable.items() if benches or not listing.is_bench}
    for name in controls.wanted("study") if studies else readable:
        if name in readable and name not in studies:
            note(f"{name} is a benchmark of optimizers. All of it is on the Compare page.")
    return studies


@st.fragment(run_every=FOLLOW_SECONDS)
def _await_first_study(root: Path) -> None:
    if find_studies(root):
        st.rerun()


@st.fragment(run_every=FOLLOW_SECONDS)
def _rerun_on_change(stamps: dict) -> None:
    # A slow page is not worth interrupting before it has been shown once.
    if not st.session_state.pop("just_opened", False) and any(stamp(p) != old for p, old in stamps.items()):
        st.rerun()


def _watch(listings: Sequence[Listing]) -> None:
    st.session_state["just_opened"] = True
    _rerun_on_change({listing.path: stamp(listing.path) for listing in listings})


def follow(listings: Sequence[Listing]) -> list[StudyView]:
    """Open the studies, and show the page again whenever one of them changes."""
    _watch(listings)
    return [open_study(listing) for listing in listings]


def follow_bench(listing: Listing) -> BenchView:
    _watch([listing])
    return open_bench(listing.path, stamp(listing.path))


def choose_study(root: Path, widths: int | list[int] = 3) -> tuple[StudyView, Sequence[Any]] | None:
    """A row of controls that begins with the study: that study, and the free slots. None if there is none."""
    if not (studies := readable_studies(root)):
        return None
    first, *free = st.columns(widths)
    with first:
        return follow([studies[controls.one_of("Study", "study", list(studies))]])[0], free


def choose_arm(study: StudyView) -> ArmView:
    """The leader, unless the viewer picks another."""
    comparison = Comparison([study])
    return comparison.arms[controls.one_of("Arm", "arm", list(comparison.ranked | comparison.arms))]
