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
    st.html(block_html(figure))
    width: Any = "content" if "facet" in figure.spec else "stretch"
    spec = figure.spec | {
        "autosize": {"type": "pad" if "facet" in figure.spec else "fit-x", "contains": "padding"}
    }
    st.vega_lite_chart(figure.data, spec, width=width)


class Flow:
    """Lays blocks out from top to bottom, narrow figures two to a row."""

    def __init__(self) -> None:
        self._free_halves: list[Any] = []

    def half(self) -> Any:
        self._free_halves = self._free_halves or list(st.columns(2, gap="medium"))
        return self._free_halves.pop(0)

    def end_row(self) -> None:
        self._free_halves = []

    def add(self, part: Callable[..., Iterable[Block]], *arguments: Any) -> None:
        with contained():
            for block in part(*arguments):
                if isinstance(block, Figure) and not block.wide:
                    with self.half():
                        _draw(block)
                    continue
                self.end_row()
                put(block)


def put(block: Block) -> None:
    """Show a block at the full width of the current container."""
    if isinstance(block, Figure):
        _draw(block)
    else:
        st.html(block_html(block))
