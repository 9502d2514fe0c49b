"""Every study under the root, and how far it has come."""

from pathlib import Path
from typing import Any

import streamlit as st

from pavesearch.records.bench import BenchSpec
from pavesearch.report.markup import templates
from pavesearch.report.view import outline

from .. import controls
from ..choosing import explain_empty
from ..library import Listing, find_studies

REFRESH_SECONDS = 2
TABLE = templates().from_string(Path(__file__).with_name("studies.jinja").read_text())


def _row(listing: Listing) -> dict[str, Any]:
    damaged = {"name": listing.name, "status": "damaged", "problem": listing.problem}
    if not listing.study:
        return damaged
    try:
        state = listing.state()
    except (ValueError, OSError):
        return damaged | {"problem": f"{listing.path / 'state.json'} cannot be read."}
    scores = {name: arm.best for name, arm in state.arms.items() if arm.best is not None}
    spec = listing.study.spec
    return {
        "name": listing.name,
        "status": state.status,
        "problem": state.error,
        "about": listing.study.about,
        "outline": spec.outline if isinstance(spec, BenchSpec) else outline(spec),
        "unit": "evaluations" if listing.is_bench else "trials",
        "trials": sum(arm.trials for arm in state.arms.values()),
        "planned_trials": sum(arm.planned_trials for arm in state.arms.values()),
        "failed_trials": sum(arm.failed_trials for arm in state.arms.values()),
        "runs": sum(arm.runs for arm in state.arms.values()),
        "planned_runs": len(spec.arms) * (spec.runs_per_arm if isinstance(spec, BenchSpec) else spec.repeats),
        "best": max(scores.items(), key=lambda item: item[1], default=None),
    }


@st.fragment(run_every=REFRESH_SECONDS)
def _table(root: Path, text: str) -> None:
    rows = [_row(listing) for listing in find_studies(root).values()]
    if not rows:
        explain_empty(root)
        return
    shown = [
        row
        for row in sorted(rows, key=lambda row: row["status"] != "running")
        if text.lower()
        in f"{row['name']} {row['status']} {row['about'].owner if 'about' in row else ''}".lower()
    ]
    st.html(TABLE.render(rows=shown, total=len(rows), root=root))


def page(root: Path) -> None:
    _table(root, controls.text("Filter", "filter", "Name, owner or state"))
