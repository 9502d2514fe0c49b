import numpy as np
import pandas as pd
import pytest
from scipy.stats import friedmanchisquare, norm

from pavesearch.report import write_report
from pavesearch.report.bench_view import BenchView, friedman
from pavesearch.report.sections import bench as sections
from tests.report.benches import write_bench

ERRORS = {"good": (1, 2), "random": (10, 10), "=<b>_%": (100, 0)}


def test_friedman_agrees_with_scipy_under_ties():
    errors = np.random.default_rng(0).integers(4, size=(12, 5)) + np.arange(5) // 2
    ours, theirs = friedman(pd.DataFrame(errors)), friedmanchisquare(*errors.T)
    assert (ours.statistic, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue))
    assert friedman(pd.DataFrame(np.ones((4, 3)))).p == 1


def test_ranks_bias_and_errors(tmp_path):
    bench = BenchView(write_bench(tmp_path, ERRORS).path)
    assert bench.friedman.ranks.to_dict() == {"good": 1, "random": 2, "=<b>_%": 3}
    assert bench.friedman.pair_p["good", "=<b>_%"] == pytest.approx(3 * 2 * norm.sf(2 / np.sqrt(12 / 48)))
    assert bench.biases == pytest.approx({"good": 0.5, "random": 1, "=<b>_%": 1e10 * 6 ** (1 / 3)})
    assert sections.errors(bench)[0].cells()[0] == ["sphere", "2 ± 1", "20 ± 10", "200 ± 100", "good"]
    verdict, biased, beaten = (note.text for note in sections.summary(bench))
    assert "good over random could be chance" in verdict
    assert biased.endswith(": =<b>_%.")
    assert beaten == "Ranked below random search: =<b>_%."


@pytest.mark.parametrize(("lines", "said"), [(0, "no runs"), (1, "no other"), (7, "Only the 1 of 24 runs")])
def test_an_unfinished_benchmark_compares_only_shared_runs(tmp_path, lines, said):
    journal = write_bench(tmp_path, ERRORS).journal
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:lines]))
    bench = BenchView(tmp_path)
    assert said in " ".join(note.text for note in sections.summary(bench))
    for part in (sections.ranking, sections.errors):
        assert [len(table.cells()) > 0 for table in part(bench)] == [True] * bool(lines)
    for part in (sections.mean_ranks, sections.centre_bias):
        assert len(part(bench)) == (lines == 7)


def test_the_report_writes_every_figure_and_table_and_keeps_names_as_text(tmp_path):
    page = write_report(write_bench(tmp_path, ERRORS).path, figures=True).read_text()
    assert "=&lt;b&gt;_%" in page
    assert "<b>" not in page
    files = {path.name for path in (tmp_path / "report").rglob("*")}
    assert {f"bench-{n}.{e}" for n in ("ranks", "bias", "convergence") for e in ("svg", "pdf")} <= files
    assert {f"bench-{n}.{e}" for n in ("ranking", "errors", "optimizers") for e in ("csv", "tex")} <= files
    assert (tmp_path / "report" / "tables" / "bench-errors.tex").read_text().isascii()
