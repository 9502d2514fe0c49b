"""One arm's models on the test rows."""

from pathlib import Path

from pavesearch.report.sections import data, images, model

from ..choosing import choose_arm, choose_study
from ..layout import Flow, note


def page(root: Path) -> None:
    if not (chosen := choose_study(root)):
        return
    study, slots = chosen
    with slots[0]:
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
