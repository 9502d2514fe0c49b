"""The manual's examples, run as they are written on generated data, with smaller budgets."""

import contextlib
import functools
import shutil
import socket

import pandas as pd
import pytest
from PIL import Image

import pavesearch
from experiments.benchmarks.commands import write_survey
from pavesearch import api
from pavesearch.cli import read_command
from pavesearch.cluster.connect import connected
from pavesearch.data.sample import write_sample
from tests.docs.pages import PAGES, block_commands, blocks, write_example_files
from tests.support import start_cli


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_survey(folder / "survey", write_sample(folder / "photos", photos=12))
    write_survey(folder / "other-road", write_sample(folder / "other-sample", photos=3, seed=1))
    shutil.copytree(folder / "other-road", folder / "new-photos", ignore=shutil.ignore_patterns("*.xml"))
    shutil.copy(min(folder.glob("new-photos/*")), folder / "road.jpg")
    write_example_files(folder)
    return folder


@pytest.fixture(scope="module", autouse=True)
def small_studies():
    create = api.Study.__init__

    def create_small(study, data, **settings):
        create(study, data, **settings | {"budget": 4, "repeats": 2, "folds": 2})

    with pytest.MonkeyPatch.context() as patch, connected("local", cpus=1):
        patch.setattr(api, "DEFAULT_FEATURES", "patterns")
        patch.setattr(api.Study, "__init__", create_small)
        yield


@pytest.fixture
def workplace(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    # Drawing a report is most of a small study's time, and the tutorial does it.
    monkeypatch.setattr(api.Study, "_report", lambda study, console: study._write_tables())
    return tmp_path / "work"


def execute(words):
    command, options = read_command(words)
    command(**options)


@pytest.fixture(scope="module")
def tutorial(inputs, tmp_path_factory):
    folder = shutil.copytree(inputs, tmp_path_factory.mktemp("tutorial") / "work")
    with contextlib.chdir(folder):
        for words in block_commands("tutorial.md"):
            (serve_briefly if words[0] == "dashboard" else execute)(words)
    return folder


def serve_briefly(words):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with start_cli(*words, "--port", port) as server:
        announcement = server.stdout.readline()
        server.kill()
    assert f"http://127.0.0.1:{port}" in announcement


def test_the_tutorial_leads_from_annotated_photos_to_overlays(tutorial):
    for promised in ("patches/contact-sheet.jpg", "studies/roads/report.html", "found.photos.csv"):
        assert (tutorial / promised).is_file()
    assert list(tutorial.glob("studies/roads/report/figures/*.pdf"))
    overlays = [Image.open(path).size for path in (tutorial / "found.overlays").rglob("*.jpg")]
    assert len(overlays) == 3
    tiles = pd.read_csv(tutorial / "found.csv")
    is_marked = (tiles["y"] == 0) & (tiles["x"] % 256 == 0)
    called_damage = tiles["label"] != "non-crack"
    assert called_damage[is_marked].mean() > called_damage[~is_marked].mean() + 0.3


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_python_examples_run(name, workplace, request, monkeypatch):
    examples = blocks(name, "python")
    if any("pavesearch.load(" in code for code in examples):
        shutil.copytree(request.getfixturevalue("tutorial") / "studies", workplace / "studies")
    if any("tune.Tuner(" in code for code in examples):
        from ray import tune

        configure, storage = tune.TuneConfig, tune.RunConfig(storage_path=str(workplace), verbose=0)
        few = {"num_samples": 3, "reuse_actors": True}
        monkeypatch.setattr(tune, "TuneConfig", lambda **settings: configure(**settings | few))
        monkeypatch.setattr(tune, "Tuner", functools.partial(tune.Tuner, run_config=storage))
    names = {"__name__": "__main__", "pavesearch": pavesearch}
    for code in examples:
        exec(compile(code, name, "exec"), names)
    if any("tune.Tuner(" in code for code in examples):  # Tune reports a failed trial without raising
        assert (len(names["results"]), names["results"].num_errors) == (3, 0)


def test_the_three_example_extensions_work_together(workplace):
    (words,) = block_commands("reference.md")
    execute(words)
    results = pd.read_csv(workplace / "studies/photos/results.csv")
    assert len(results) == 4 and results["accuracy"].notna().all()
