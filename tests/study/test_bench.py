"""Benchmarks of optimizers on a real cluster: what is recorded, and a study's guarantees."""

import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pavesearch.bench import Bench
from pavesearch.cli import main
from pavesearch.errors import InputError, StudyError
from pavesearch.records.bench import BenchFolder
from pavesearch.search.functions import Function
from pavesearch.search.minimize import minimize
from tests.support import blobs, journalled, untimed

OWN = """
from dataclasses import dataclass
from pavesearch.search import Optimizer

@dataclass
class Own(Optimizer):
    fragile: bool = False

    def move(self):
        if self.fragile:
            raise ArithmeticError("lost")
        return self.best_position + 0.1 * self.rng.standard_normal((self.population, self.dimensions))
"""


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """The report has tests of its own, and drawing it takes longer than these runs."""
    monkeypatch.setattr("pavesearch.report.write_report", lambda folder, figures: folder)


def bench(out, suite="classic", **settings):
    defaults = {"searchers": "hho,random", "budget": 130, "repeats": 1, "cpus": 2}
    return Bench(suite, out=out, **defaults | settings).run(quiet=True)


def test_each_record_is_the_run_that_its_seed_gives(cluster, tmp_path):
    bench(tmp_path, "cec2019")
    folder = BenchFolder(tmp_path)
    runs, checkpoints = list(folder.journalled_runs()), folder.read_bench().spec.checkpoints
    assert len(runs) == 2 * (10 + 7)  # F1 to F3 have no centred form
    for run in runs:
        f = Function("cec2019", run["function"], shifted=not run["centred"])
        alone = minimize(f, f.bounds, f"{run['arm']}:population=50", 130, run["seed"], vectorized=True)
        assert (run["value"], run["evaluations"]) == (alone.fun, 130)
        assert f([run["position"]])[0] == run["value"] == run["trace"][-1]
        assert run["trace"][checkpoints.index(50)] == alone.trace[0]
    results = pd.read_csv(tmp_path / "results.csv")
    assert list(results["function"]) == [f"F{number}" for number in range(1, 11)] * 2
    np.testing.assert_allclose(results["error"], results["value"] - 1)
    state = folder.read_state()
    assert (state.status, state.arms["hho"].runs, state.arms["hho"].trials) == ("finished", 17, 17 * 130)


def test_resuming_and_growing_add_only_what_is_missing(cluster, tmp_path):
    whole = bench(tmp_path / "whole", searchers="hho,random,aheo", repeats=2)
    assert journalled(tmp_path / "whole") == 3 * 8 * 2 * 2
    assert Bench("classic").plan.spec.runs_per_arm == 8 * (20 + 5)
    bench(tmp_path / "grown", cpus=1)
    journal = tmp_path / "grown" / "journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:9]) + lines[9][:30])
    grown = bench(tmp_path / "grown", searchers="aheo,hho,random", repeats=2)
    assert journal.read_text().startswith("".join(lines[:9]))
    assert journalled(tmp_path / "grown") == journalled(tmp_path / "whole")
    assert_frame_equal(untimed(grown), untimed(whole), check_exact=True)
    assert_frame_equal(bench(tmp_path / "grown"), grown)


def test_other_changes_writers_and_formats_are_refused(cluster, tmp_path):
    bench(tmp_path)
    for name, value in {"budget": 131, "seed": 1, "dimensions": 3, "suite": "cec2021"}.items():
        with pytest.raises(InputError, match=f"{name} = "):
            bench(tmp_path, **{name: value})
    folder = BenchFolder(tmp_path)
    with folder.writing(), pytest.raises(InputError, match="Another process"):
        bench(tmp_path)
    folder.study_file.write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        bench(tmp_path)


def test_a_users_optimizer_runs_and_its_failure_or_edit_is_named(cluster, tmp_path):
    (file := tmp_path / "own.py").write_text(OWN)
    with pytest.raises(StudyError, match=r"fragile=true on .*ArithmeticError: lost .15 more"):
        bench(tmp_path / "out", searchers=f"{file}:Own,{file}:Own:fragile=true")
    assert BenchFolder(tmp_path / "out").read_state().status == "failed"
    assert list(pd.read_csv(tmp_path / "out" / "results.csv")["searcher"]) == [f"{file}:Own"] * 8
    file.write_text(OWN.replace("0.1", "0.2"))
    with pytest.raises(InputError, match="version"):
        bench(tmp_path / "out", searchers=f"{file}:Own")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bench cec2091", "Did you mean"),
        ("bench bbob", "pavesearch[bench]"),
        ("bench classic --searchers none", "own number of evaluations"),
        ("bench classic --searchers gsk,gsk", "twice"),
        ("bench classic --searchers gsk:population=2", "population"),
        ("bench classic --repeats 0", "repeats"),
        ("bench classic --dimensions 100000", "at most"),
        ("bench classic --out study", "study of models"),
        ("run table.csv --out bench", "not a study folder"),
    ],
)
def test_bad_input_exits_2_with_one_line(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "ioh", None)  # as without the extra
    blobs().to_csv("table.csv", index=False)
    for kind in ("study", "bench"):
        (tmp_path / kind).mkdir()
        (tmp_path / kind / f"{kind}.json").write_text("{}")
    with pytest.raises(SystemExit) as ending:
        main(arguments.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert ending.value.code == 2
    assert cause in line
