"""Who holds what on the cluster, and who waits."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import streamlit as st

from pavesearch.report.blocks import Block, Note, Table

from ..layout import show

REFRESH_SECONDS = 10
PATIENCE_SECONDS = 60


@st.cache_resource(ttl=REFRESH_SECONDS - 1, show_spinner="Asking the cluster")
def _ask() -> subprocess.CompletedProcess[str] | None:
    # In a process of its own, because Ray ends any process whose cluster goes away.
    command = [sys.executable, "-m", "pavesearch", "status", "--json"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return None


def _blocks() -> list[Block]:
    answer = _ask()
    if answer is None or answer.returncode:
        last_words = answer.stderr.strip().rpartition("\n")[2] if answer else ""
        return [Note(f"The cluster does not answer. {last_words}", "problem")]
    status = json.loads(answer.stdout.splitlines()[-1])
    caption = "A study starts no trial beyond its share. Waiting work starts as running trials end."
    studies = [Table("shares", "Shares", caption, pd.DataFrame(status["studies"]))]
    return [Note(status["summary"]), *(studies if status["studies"] else [])]


@st.fragment(run_every=REFRESH_SECONDS)
def page(root: Path) -> None:
    show(_blocks)
