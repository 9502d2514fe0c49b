"""Putting the report's blocks on a page. Users' text reaches it only as escaped HTML or as chart data."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from pavesearch.errors import InputError
from pavesearch.report.blocks import Block, Figure, Note
from pavesearch.report.markup import block_html

log = logging.getLogger(__name__)

SCREEN_TO_PRINT = 1.35


def note(text: str, tone: Any = "plain") -> None:
    st.html(block_html(Note(text, tone)))


@contextmanager
def contained() -> Iterator[None]:
    """A damaged file spoils only the part of the page that needs it."""
    try:
        yield
    except InputError as error:
        note(str(error), "problem")
    except Exception as error:
        log.exception("Part of a page could not be shown")
        note(f"This part cannot be shown; a file may be damaged. {type(error).__name__}: {error}", "problem")


def _draw(figure: Figure) -> None:
    # A screen reader gets the caption; a label for each of a thousand marks would only slow the page.
    spec: dict[str, Any] = figure.spec | {"config": {"mark": {"aria": False}}}
    if panel := spec.get("spec"):  # small multiples cannot follow the window's width
        spec["spec"] = panel | {"width": round(panel["width"] * SCREEN_TO_PRINT)}
    else:  # only the width is fitted, so that a legend adds to the height instead of squeezing the plot
        spec["autosize"] = {"type": "fit-x", "contains": "padding"}
    width: Any = "content" if panel else "stretch"
    st.vega_lite_chart(figure.data, spec, width=width, alt=f"{figure.title}. {figure.caption}")


def show(part: Callable[..., Iterable[Block]], *arguments: Any) -> None:
    """Show a part's blocks one under another, in the current container."""
    with contained():
        for block in part(*arguments):
            _put(block)


def _put(block: Block) -> None:
    st.html(block_html(block))
    if isinstance(block, Figure):
        _draw(block)


class Flow:
    """Lays parts out from top to bottom, narrow figures two to a row."""

    def __init__(self) -> None:
        self._free_halves: list[Any] = []

    def end_row(self) -> None:
        self._free_halves = []

    def add(self, part: Callable[..., Iterable[Block]], *arguments: Any) -> None:
        with contained():
            for block in part(*arguments):
                if isinstance(block, Figure) and not block.wide:
                    self._free_halves = self._free_halves or list(st.columns(2, gap="medium"))
                    with self._free_halves.pop(0):
                        _put(block)
                else:
                    self.end_row()
                    _put(block)
