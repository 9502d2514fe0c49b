"""Vega-Lite specifications as SVG and PDF. Rendering happens in this process and fetches nothing."""

import re
import threading
from typing import Any

import orjson
import vl_convert

# In JSON: an escaped backslash, which stays; a character that XML forbids, which aborts the whole process;
# or one of two UTF-16 units, which fails the figure when a long label is cut between them.
_UNDRAWABLE = re.compile(r"(\\\\)|\\u00[01].|\\[bf]|[\ufffe-\U0010ffff]")


def _spelled_out(match: re.Match[str]) -> str:
    return match[1] or "[{}]".format(ascii(match[0]).strip("'\\"))


def to_svg(spec: dict[str, Any]) -> str:
    text = orjson.dumps(spec, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return vl_convert.vegalite_to_svg(_UNDRAWABLE.sub(_spelled_out, text), allowed_base_urls=[])


def to_pdf(svg: str) -> bytes:
    return vl_convert.svg_to_pdf(svg)


def start_renderer() -> None:
    """Load the JavaScript engine and the fonts on another core, while this one reads the study."""
    threading.Thread(target=to_svg, args=[{"title": "-", "mark": "point", "data": {"values": []}}]).start()
