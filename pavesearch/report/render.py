"""Vega-Lite specifications as SVG and PDF. Rendering happens in this process and fetches nothing."""

import re
import threading
from typing import Any

import orjson
import vl_convert

# In JSON: an escaped backslash, or a character that XML forbids. One of those aborts the whole process.
_FORBIDDEN = re.compile(r"(\\\\)|\\u00[01].|\\[bf]|[\ufffe\uffff]")


def to_svg(spec: dict[str, Any]) -> str:
    text = orjson.dumps(spec, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    text = _FORBIDDEN.sub(lambda match: match[1] or "\ufffd", text)
    return vl_convert.vegalite_to_svg(text, allowed_base_urls=[])


def to_pdf(svg: str) -> bytes:
    return vl_convert.svg_to_pdf(svg)


def start_renderer() -> None:
    """Load the JavaScript engine and the fonts on another core, while this one reads the study."""
    threading.Thread(target=to_svg, args=[{"title": "-", "mark": "point", "data": {"values": []}}]).start()
