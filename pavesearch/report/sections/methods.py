"""What reviewers ask for: how the study was done, on which splits, with which software."""

import numpy as np
import pandas as pd

from pavesearch.models.thresholds import Goal
from pavesearch.plugins import parse_spec
from pavesearch.records.spec import About, ArmSpec, StageSpec
from pavesearch.report.blocks import Block, Note, Table
from pavesearch.report.statistics import ALPHA
from pavesearch.report.view import StudyView
from pavesearch.report.wording import counted, listed, metric_name, setting, settings

SEARCHER_NAMES = {
    "ssa": "the salp swarm algorithm",
    "woa": "the whale optimisation algorithm",
    "optuna": "Optuna's TPE sampler",
    "random": "random search",
    "grid": "grid search",
}


def _stage_phrase(stage: StageSpec) -> str:
    metric = metric_name(stage.metric)
    model = f"{stage.model}{' on oversampled classes' if stage.oversample else ''}"
    if stage.select and stage.select.control:
        return f"fitted {model} on a random set of as many columns"
    if stage.searcher == "none":
        return f"fitted {model} with fixed settings"
    name, given = parse_spec(stage.searcher)
    options = ", ".join(f"{key}={value}" for key, value in given.items())
    searcher = SEARCHER_NAMES.get(name, name) + (f" ({options})" if options else "")
    search = f"by {searcher} within {counted(stage.budget, 'evaluation')}"
    search += ", stopping trailing candidates early" if stage.race is not None else ""
    if not stage.select:
        return f"tuned {model} {search}, maximising {metric}"
    if (weight := stage.select.weight) < 1:
        metric = f"{weight:g} × {metric} + {1 - weight:.3g} × the share of columns dropped"
    cap = f"at most {stage.select.cap} " if stage.select.cap else ""
    return f"selected {cap}columns for {model} {search}, maximising {metric}"


def _arm_sentence(arm: ArmSpec) -> str:
    inputs = "the table's columns" if arm.features == "table" else f"the features {arm.features}"
    copies = f" with {arm.copies} augmented {'copy' if arm.copies == 1 else 'copies'} of each training image"
    steps = ", then ".join(map(_stage_phrase, arm.stages))
    sentence = f"Arm {arm.name} took {inputs}{copies if arm.copies else ''} and {steps}."
    if arm.ensemble:
        members = "; ".join(
            _stage_phrase(stage) + (f" (on {stage.features})" if stage.features else "")
            for stage in arm.stages[:-1]
        )
        sentence = (
            f"Arm {arm.name} {members}. It pooled their log scores, with the weights that had the least "
            "log loss on each repeat's held-out training rows."
        )
        sentence += f" Its members were trained{copies}." if arm.copies else ""
    if arm.threshold:
        aim = Goal.parse(arm.threshold).in_words()
        sentence += f" Its decision thresholds were tuned for {aim} on validation rows."
    return sentence


def paragraph(study: StudyView) -> list[Note]:
    spec, data = study.spec, study.spec.data
    rows = counted(data.rows, "image" if data.kind == "images" else "row")
    test_share = study.is_test.mean() if study.splits.size else spec.test_size
    splitting = f"We drew {counted(spec.repeats, 'stratified split')} from seed {spec.seed}, testing on about"
    if study.has_one_test_set:
        splitting = f"All {spec.repeats} repeats (seed {spec.seed}) were tested on the same"
    elif spec.split == "leave-one-group-out":
        splitting = f"Each of {counted(spec.repeats, 'repeat')} left one group out, testing on about"
    groups = study.rows["groups"]
    apart = "No group or duplicate lay on both sides of a split or fold."
    if any(np.intersect1d(groups[test], groups[~test]).size for test in study.is_test):
        apart = "The data's own test part shares groups with the training part, which flatters the scores."
    has_networks = any(arm.features.startswith("pixels") for arm in spec.arms)
    sentences = [
        f"The data were {rows} in {len(data.classes)} classes ({listed(data.classes, 12)}).",
        f"{study.about.grouping} {apart}",
        f"{splitting} {test_share:.0%} of the rows; all arms shared the splits.",
        f"Candidates were scored by {spec.folds}-fold cross-validation within the training part"
        f"{' (deep networks on one validation split)' if has_networks else ''}, "
        "and everything that was fitted saw training rows only.",
        *map(_arm_sentence, spec.arms),
        "The best candidate of each run was refitted on the training part and scored once on the test part.",
    ]
    if spec.time_budget:
        sentences.append(f"Searching stopped after at most {spec.time_budget:g} seconds.")
    if len(spec.arms) > 1 and spec.repeats > 1 and not study.has_one_test_set:
        sentences.append(
            "Arms were compared by the corrected resampled t-test (Nadeau and Bengio 2003), two-sided at the "
            f"{ALPHA:g} level, with Holm's correction over all pairs of arms."
        )
    return [Note(" ".join(sentences))]


def _range(domain: dict) -> str:
    if domain["type"] == "choice":
        values = ", ".join(map(setting, domain["values"]))
    elif domain["type"] == "mask":
        values = f"a subset of {domain['size']} columns"
    else:
        values = (
            f"{setting(domain['low'])} to {setting(domain['high'])}{', log scale' if domain['log'] else ''}"
        )
    conditions = [
        f"{name} is {' or '.join(map(setting, among))}" for name, among in domain.get("when", {}).items()
    ]
    return values + (f" (when {' and '.join(conditions)})" if conditions else "")


def search_settings(study: StudyView) -> list[Block]:
    searchers = []
    spaces: dict[tuple[str, str, str], None] = {}  # an ordered set
    for arm in study.arms:
        for number, stage in enumerate(arm.spec.stages):
            used = arm.runs[0].stages[number].searcher_settings if arm.runs else {}
            shown = stage.published if stage.searcher == "none" else used
            searchers.append(
                (arm.spec.name, number, stage.model, stage.searcher, stage.budget, settings(shown))
            )
            if stage.searcher != "none":
                spaces |= {(stage.model, name, _range(domain)): None for name, domain in stage.space.items()}
    colours = {arm.spec.name: arm.colour for arm in study.arms}
    data = pd.DataFrame(searchers, columns=["Arm", "Stage", "Model", "Searcher", "Budget", "Settings"])
    caption = "The budget counts evaluations per run. An arm without a searcher tries one fixed candidate."
    tables: list[Block] = [Table("searchers", "Searchers", caption, data, colours=colours)]
    if spaces:
        data = pd.DataFrame(list(spaces), columns=["Model", "Parameter", "Values"])
        tables.append(Table("spaces", "Search spaces", "Both ends of a range are included.", data))
    return tables


def splits(study: StudyView) -> list[Block]:
    if not study.splits.size:
        return []
    classes, labels, groups = study.spec.data.classes, study.rows["labels"], study.rows["groups"]
    rows = []
    for repeat, is_test in enumerate(study.is_test):
        train, test = set(groups[~is_test].tolist()), set(groups[is_test].tolist())
        counts = np.bincount(labels[is_test], minlength=len(classes))
        rows.append(
            {
                "Repeat": repeat,
                "Training rows": (~is_test).sum(),
                "Test rows": is_test.sum(),
                "Training groups": len(train),
                "Test groups": len(test),
                "Groups in both": len(train & test),
                **{f"Test: {name}": count for name, count in zip(classes, counts, strict=True)},
            }
        )
    caption = "Counted from the stored splits. The full report lists every row's part in split-rows.csv."
    return [Table("splits", "Splits", caption, pd.DataFrame(rows), folded=True)]


def split_rows(study: StudyView) -> pd.DataFrame:
    """Every row's part in every repeat: `test`, or the fold that validates on it."""
    rows = study.rows
    parts = {
        f"repeat {repeat}": np.where(study.is_test[repeat], "test", folds.astype(str))
        for repeat, folds in enumerate(study.splits)
    }
    classes = np.array(study.spec.data.classes)[rows["labels"]]
    return pd.DataFrame({"name": rows["names"], "class": classes, "group": rows["groups"], **parts})


def provenance(study: StudyView) -> list[Block]:
    return origin(study.about, {"Data": study.about.source, "Data fingerprint": study.spec.data.fingerprint})


def origin(about: About, subject: dict[str, str]) -> list[Block]:
    facts = {
        "Started": about.created,
        "Owner": about.owner,
        "Command": about.command,
        **subject,
        **about.versions,
    }
    data = pd.DataFrame(list(facts.items()), columns=["Item", "Value"])
    return [
        Table(
            "versions", "Origin and library versions", "As recorded when the study began.", data, folded=True
        )
    ]
