"""Which arm wins, by how much, and whether that is more than noise."""

from pathlib import Path

import streamlit as st

from pavesearch.report.comparison import CV_SCORE, Comparison
from pavesearch.report.sections import compare
from pavesearch.report.sections.convergence import convergence
from pavesearch.report.wording import CLASS_METRICS, TEST_METRICS

from .. import controls
from ..choosing import follow, follow_bench, readable_studies
from ..layout import Flow
from . import bench

OTHER_STUDIES = 7
EFFORTS = {"evaluations": "Evaluations", "seconds": "Compute time"}


def page(root: Path) -> None:
    if not (studies := readable_studies(root, benches=True)):
        return
    slots = st.columns([3, 3, 3, 2, 2])
    with slots[0]:
        name = controls.one_of("Study", "study", list(studies))
    if studies[name].is_bench:
        bench.show(follow_bench(studies[name]))
        return
    with slots[1]:
        others = [other for other in studies if other != name and not studies[other].is_bench]
        others = controls.some_of("Together with", "with", others, "No other study", OTHER_STUDIES)
    views = follow([studies[chosen] for chosen in [name, *others]])
    with slots[2]:
        shown = controls.some_of("Arms", "arms", list(Comparison(views).all_arms), "All arms")
    with slots[3]:
        metric = controls.one_of(
            "Test metric", "metric", list(TEST_METRICS), views[0].spec.metric, TEST_METRICS.__getitem__
        )
    with slots[4]:
        effort = controls.one_of("Convergence by", "by", list(EFFORTS), show=EFFORTS.__getitem__)

    comparison, flow = Comparison(views, metric, shown), Flow()
    flow.add(compare.summary, comparison)
    flow.add(compare.ranking, comparison)
    flow.add(convergence, comparison, effort)
    flow.add(compare.score_boxes, comparison, metric)
    flow.end_row()
    if len(comparison.ranked) > 1:
        reference = controls.one_of("Differences from", "reference", list(comparison.ranked), width=360)
        for measure in (metric, CV_SCORE):
            flow.add(compare.differences, comparison, measure, reference)
        for measure in (metric, CV_SCORE):
            flow.add(compare.paired_tests, comparison, measure)
    if comparison.ranked:
        by_class = controls.one_of(
            "Metric by class", "by_class", list(CLASS_METRICS), show=CLASS_METRICS.__getitem__, width=360
        )
        flow.add(compare.class_boxes, comparison, by_class)
        flow.add(compare.class_tests, comparison, by_class)
