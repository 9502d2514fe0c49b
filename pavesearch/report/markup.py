"""Blocks as HTML, for the report and the dashboard alike. The templates escape every string."""

from functools import cache
from pathlib import Path

import jinja2

from pavesearch.report.blocks import Block

HERE = Path(__file__).parent


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__.lower()
    return environment


def block_html(block: Block) -> str:
    """A note, table or gallery. Of a figure, only the heading: its chart is drawn by whoever lays it out."""
    return str(vars(templates().get_template("blocks.jinja").module)["show"](block))


def stylesheet() -> str:
    return (HERE / "blocks.css").read_text()
