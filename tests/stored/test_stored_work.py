"""Folders written by earlier releases. Every later one must open them whole, so never write them anew."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pavesearch
from pavesearch.records.bench import BenchFolder, write_bench_tables
from pavesearch.report import write_report

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
pytestmark = pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)


@pytest.mark.parametrize(("kind", "shown"), [("study", "patterns/svm/ssa"), ("ensemble", "kernel-ridge")])
def test_a_study_opens_with_all_its_trials_and_results(stored, tmp_path, kind, shown):
    folder = shutil.copytree(stored / kind, tmp_path / "study")
    study = pavesearch.StudyResult(folder)
    for name in ("results", "trials"):
        expected = pd.read_csv(folder / f"{name}.csv").dropna(axis=1, how="all")
        assert_frame_equal(getattr(study, name)[expected.columns], expected, check_dtype=False)
    assert shown in write_report(folder, figures=False).read_text()


@pytest.mark.parametrize(("kind", "table"), [("study", "predictions"), ("ensemble", "ensemble-predictions")])
def test_a_saved_model_predicts_as_it_did(stored, kind, table):
    expected = pd.read_csv(stored / f"{table}.csv")
    predicted = pavesearch.load(stored / kind).predict([stored / path for path in expected["path"]])
    assert predicted["label"].tolist() == expected["label"].tolist()
    assert predicted["confidence"].tolist() == pytest.approx(expected["confidence"].tolist(), abs=1e-3)


def test_a_benchmark_opens_with_all_its_runs(stored, tmp_path):
    folder = shutil.copytree(stored / "bench", tmp_path / "bench")
    expected = pd.read_csv(folder / "results.csv")
    assert_frame_equal(write_bench_tables(BenchFolder(folder))[expected.columns], expected, check_dtype=False)
