"""What the manual names exists, and what exists is in the manual."""

import importlib
import re

import pytest

from pavesearch.cli import main, read_command
from pavesearch.features import FEATURES, create_features
from pavesearch.models import MODELS, create_model
from pavesearch.plugins import parse_spec, split_specs
from pavesearch.recipes import RECIPES
from pavesearch.search import SEARCHERS, Float, Search
from tests.docs.pages import PAGES, block_commands, inline_commands, prose, write_example_files

MANUAL = "\n".join(page.read_text() for page in PAGES.values())
REFERENCE = PAGES["reference.md"].read_text()


def help_text(capsys, *command):
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--help"])
    return capsys.readouterr().out


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_and_anchors_resolve(name):
    page = PAGES[name]
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def create_searcher(spec):
    if "race" not in parse_spec(spec)[1]:  # a study's setting, not the searcher's
        Search(spec, {"x": Float(0, 1)}, budget=100, seed=0)


@pytest.mark.parametrize("name", PAGES)
def test_command_lines_parse_and_name_real_things(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_example_files(tmp_path)
    creators = {
        "features": create_features,
        "models": create_model,
        "searchers": create_searcher,
        "recipe": RECIPES.load,
    }
    for words in block_commands(name) + inline_commands(name):
        if len(words) == 1:  # only its name
            help_text(capsys, *words)
            continue
        _, options = read_command(words)
        for flag, create in creators.items():
            for spec in split_specs(options[flag]) if options.get(flag) else ():
                if not spec.isupper():  # a placeholder
                    create(spec)


def test_every_command_and_flag_is_documented(capsys):
    commands = re.findall(r"^    (\w+)", help_text(capsys), re.MULTILINE)
    assert {"run", "status"} < set(commands)
    for command in commands:
        assert f"| `pavesearch {command}" in REFERENCE
        flags = set(re.findall(r"^  (--[\w-]+)", help_text(capsys, command), re.MULTILINE))
        assert not flags - set(re.findall(r"--[\w-]+", MANUAL)), command


@pytest.mark.parametrize("module", ["", ".data", ".features", ".models", ".search"])
def test_every_public_name_is_in_the_reference(module):
    names = importlib.import_module(f"pavesearch{module}").__all__
    assert not set(names) - set(re.findall(r"`(\w+)[`(]", REFERENCE))


@pytest.mark.parametrize("registry", [FEATURES, MODELS, SEARCHERS, RECIPES], ids=lambda each: each.kind)
def test_every_built_in_name_is_documented(registry):
    assert not [name for name in registry if f"`{name}`" not in MANUAL]
