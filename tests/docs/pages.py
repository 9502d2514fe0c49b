"""Reading the manual: its code blocks and command lines."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(name, *languages):
    return [code for language, code in _BLOCK.findall(PAGES[name].read_text()) if language in languages]


def prose(page):
    return _BLOCK.sub("", page.read_text())


def block_commands(name):
    """The arguments of each `pavesearch` command in a page's shell blocks."""
    text = "".join(blocks(name, "", "sh", "bash", "console")).replace("\\\n", " ")
    lines = re.findall(r"(?:^|^\$ |')pavesearch ([^'\n]*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def inline_commands(name):
    return [shlex.split(line) for line in re.findall(r"`pavesearch ([a-z][^`]*)`", prose(PAGES[name]))]


def write_example_files(folder):
    """A Python block that begins with a file's name is that file."""
    for name in PAGES:
        for code in blocks(name, "python"):
            if named := re.match(r"# (\w+\.py)\n", code):
                (folder / named[1]).write_text(code)
