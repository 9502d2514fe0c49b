"""What the Compare page shows of a benchmark of optimizers."""

from pavesearch.report.bench_view import BenchView
from pavesearch.report.sections import bench

from ..layout import Flow

PARTS = (
    *(bench.summary, bench.ranking, bench.mean_ranks, bench.centre_bias),
    *(bench.errors, bench.convergence, bench.setup),
)


def show(view: BenchView) -> None:
    flow = Flow()
    for part in PARTS:
        flow.add(part, view)
