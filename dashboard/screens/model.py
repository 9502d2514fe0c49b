"""One arm's models on the test rows."""

from pathlib import Path

import streamlit as st

from pavesearch.report.sections import data, images, model

from ..choosing import choose_arm, choose_study, readable_studies
from ..layout import Flow, note


def page(root: Path) -> None:
    if not (studies := readable_studies(root)):
        return
    slots = st.columns(3)
    with slots[0]:
        study = choose_study(studies)
    with slots[1]:
        arm = choose_arm(study)
    if not arm.runs:
        note(f"No run of {arm.spec.name} has finished. The Search page shows its trials so far.", "verdict")
        return
    flow = Flow()
    for part in (model.class_metrics, model.confusion, model.threshold_curves):
        flow.add(part, arm)
    flow.add(data.relieff_ranking, study, arm.spec.features)
    for part in (model.selected_features, model.training_curves, model.examples, model.chosen_parameters):
        flow.add(part, arm)
    flow.add(images.augmentation, arm)
