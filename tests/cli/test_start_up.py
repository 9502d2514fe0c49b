import os
import subprocess
import sys

import pytest

from pavesearch.report.freshness import contents_key
from pavesearch.study import compiling
from tests.report.studies import write_study
from tests.support import run_cli

USE_KERNELS = """
from pavesearch.features import create_features
from pavesearch.features.kernels import neighbourhood, statistics
import numpy, simplejpeg
create_features("lbp").extract([simplejpeg.encode_jpeg(numpy.zeros((20, 30, 3), "uint8"))])
for kernel in (statistics.split_grey, neighbourhood.attractive_codes):
    print(len(kernel.stats.cache_hits), len(kernel.stats.cache_misses))
"""


def test_kernels_are_compiled_ahead_of_the_workers_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with compiling.compiling(["lbp", "dinov2"], ["lightgbm"]):
        pass
    assert subprocess.check_output([sys.executable, "-c", USE_KERNELS], text=True) == "1 0\n1 0\n"
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("it compiles again"))
    with compiling.compiling(["lbp"], []):
        pass


def test_a_function_that_cannot_be_cached_still_compiles():
    from pavesearch.jit import jit

    assert jit()(eval("lambda x: x + 1"))(1) == 2  # without a file, Numba finds no folder for it


def test_a_report_is_outdated_by_any_change_to_the_records(tmp_path):
    folder = write_study(tmp_path, repeats=2, budget=2)
    keys = [contents_key(tmp_path)]
    (tmp_path / "results.csv").write_text("derived")
    assert contents_key(tmp_path) == keys[0]
    for change in (
        lambda: folder.journal.write_bytes(2 * folder.journal.read_bytes()),
        min(tmp_path.glob("runs/*.json")).unlink,
        lambda: folder.study_file.write_text(folder.study_file.read_text().replace("2", "3")),
    ):
        change()
        keys.append(contents_key(tmp_path))
    assert len(set(keys)) == 4


def test_a_current_folder_that_ray_cannot_name_is_refused(tmp_path):
    (folder := tmp_path / os.fsdecode(b"stra\xdfe")).mkdir()
    # In a new process: this one may hold another test's Ray already.
    _, err = run_cli("demo", "--out", tmp_path / "demo", cwd=folder, status=2)
    assert "not UTF-8" in err
