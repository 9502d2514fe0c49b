import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from pavesearch.cli import main
from pavesearch.data import load_dataset
from pavesearch.data.sample import write_sample
from tests.support import PROBE, blobs, run_cli


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run nowhere", "nowhere"),
        ("run table.csv --models smv", "Did you mean 'svm'"),
        ("run table.csv --models svm:C=-1", "C must be"),
        ("run table.csv --searchers ssa:population=0", "population"),
        ("run table.csv --budget 0", "budget"),
        ("run table.csv --budget many", "--budget"),
        ("run table.csv --metric f2", "Unknown metric"),
        ("run table.csv --label colour", "colour"),
        ("run table.csv --cpus 0", "cpus"),
        ("run table.csv --recipe fastest", "Unknown recipe"),
        ("run table.csv --out .", "not a study folder"),
        ("run one-class.csv", "class"),
        ("report .", "not a study folder"),
        ("features table.csv --features patterns --out x.csv", "table of features already"),
        ("features . --features patterns --out table.csv/x.csv", "not a folder"),
        ("run table.csv --keep forest --out new", "arm to keep"),
        ("run table.csv --searcher ssa", "pavesearch run --help"),
        ("", "COMMAND"),
    ],
)
def test_bad_input_exits_2_with_one_line_before_anything_starts(
    arguments, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    blobs().to_csv("table.csv", index=False)
    blobs(classes=1).to_csv("one-class.csv", index=False)
    with pytest.raises(SystemExit) as ending:
        main(arguments.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert ending.value.code == 2
    assert cause in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one-class.csv", "table.csv"]


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pavesearch", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_help_loads_no_heavy_library():
    assert not imported_by("run", "--help") & {"numpy", "ray", "pydantic", "rich"}


def test_the_demo_ends_with_a_ranking_and_running_it_again_starts_no_cluster(tmp_path):
    folder = tmp_path / os.fsdecode(b"it's stra\xdfe")  # not UTF-8, as from an old archive
    out, _ = run_cli("demo", "--out", folder, env=os.environ | {"PYTHONIOENCODING": "utf-8:strict"})
    assert "generated" in out
    results = pd.read_csv(folder / "results.csv")
    assert results.groupby("searcher").size().to_dict() == dict.fromkeys(["aheo", "optuna", "ssa", "woa"], 5)
    assert results["accuracy"].mean() > 0.6
    assert all(searcher in out for searcher in results["searcher"])
    command = json.loads((folder / "study.json").read_text())["about"]["command"]
    echoed = subprocess.check_output(["bash", "-c", f'pavesearch() {{ printf %s "$3"; }}; {command}'])
    assert echoed == os.fsencode(folder)

    written = (folder / "report.html").stat().st_mtime_ns
    assert "ray" not in imported_by("demo", "--out", folder)
    assert (folder / "report.html").stat().st_mtime_ns == written


def test_exported_features_are_a_table_with_the_same_labels_and_groups(tmp_path):
    images = write_sample(tmp_path / "images", photos=6)
    run_cli("features", images, "--features", "patterns", "--out", tmp_path / "features.csv")
    table, folder = load_dataset(tmp_path / "features.csv"), load_dataset(images)
    assert table.table.shape == (len(folder), 28)
    assert table.labels.tolist() == folder.labels.tolist()
    assert table.groups.tolist() == folder.groups.tolist()

    one_folder = ["features", images / "diagonal", "--features", "patterns", "--out", tmp_path / "few.csv"]
    assert "ray" not in imported_by(*one_folder)
    assert pd.read_csv(tmp_path / "few.csv").shape == (len(list((images / "diagonal").iterdir())), 1 + 28)


def test_inspect_lists_an_unreadable_file(tmp_path, capsys):
    images = write_sample(tmp_path / "images", photos=6)
    (images / "diagonal/broken-1.jpg").write_bytes(b"not a picture")
    with pytest.raises(SystemExit, match="2"):
        main(["inspect", str(images)])
    assert "diagonal/broken-1.jpg" in capsys.readouterr().out


def test_when_every_trial_fails_the_command_says_why_and_exits_1(tmp_path):
    blobs().to_csv(tmp_path / "table.csv", index=False)
    flags = ["--models", f"{PROBE}:fault=raise", "--searchers", "ssa", "--budget", 4, "--repeats", 1]
    _, err = run_cli("run", "table.csv", *flags, status=1, cwd=tmp_path)
    assert "all 4 trials failed: ArithmeticError: too stretched" in err.splitlines()[-1]
    assert len(pd.read_csv(tmp_path / "studies/table/trials.csv")) == 4
