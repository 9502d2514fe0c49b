"""Vega-Lite specifications as SVG, drawn in a process that fetches nothing.

The JavaScript engine takes as long to start as the rest of a short report to compute, and holds the GIL
meanwhile. In a process of its own it starts while the study is being read, and draws the next figure while
the last is being turned into a PDF.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import orjson

from pavesearch.errors import StudyError

Draw = Callable[[list[dict[str, Any]]], Iterator[str]]

_PROGRAM = """
import json, sys, vl_convert
def draw(spec): return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
draw({"title": "warm up", "mark": "line", "data": {"values": [{}]}, "encoding": {"x": {"field": "x"}}})
for line in sys.stdin.buffer.readlines(): print(json.dumps(draw(line.decode())), flush=True)
"""
# In JSON: an escaped backslash, which stays; a character that XML forbids, which aborts the renderer;
# or one of two UTF-16 units, which fails the figure when a long label is cut between them.
_UNDRAWABLE = re.compile(r"(\\\\)|\\u00[01].|\\[bf]|[\ufffe-\U0010ffff]")


def _spelled_out(match: re.Match[str]) -> str:
    return match[1] or "[{}]".format(ascii(match[0]).strip("'\\"))


@contextmanager
def renderer() -> Iterator[Draw]:
    """Start the engine, and yield a function that draws one batch of figures."""
    command, pipe = [sys.executable, "-P", "-c", _PROGRAM], subprocess.PIPE
    with (
        tempfile.TemporaryFile() as complaint,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=complaint) as engine,
    ):

        def draw(specs: list[dict[str, Any]]) -> Iterator[str]:
            assert engine.stdin and engine.stdout
            lines = b"\n".join(orjson.dumps(spec, option=orjson.OPT_SERIALIZE_NUMPY) for spec in specs)
            with suppress(BrokenPipeError), engine.stdin:
                engine.stdin.write(_UNDRAWABLE.sub(_spelled_out, lines.decode()).encode())
            yield from (orjson.loads(line) for line in engine.stdout if line.endswith(b"\n"))
            if engine.wait():
                complaint.seek(0)
                reason = " ".join(complaint.read().decode(errors="replace").split())
                raise StudyError(f"The report's figures could not be drawn: {reason[:600]}")

        try:
            yield draw
        finally:
            engine.kill()
