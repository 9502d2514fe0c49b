"""The comparison in words: one sentence of verdict, and what else a reader must know."""

from dataclasses import dataclass

import numpy as np

from pavesearch.report.comparison import CV_SCORE, Comparison
from pavesearch.report.statistics import ALPHA
from pavesearch.report.view import ArmView
from pavesearch.report.wording import counted, gap, listed, measure_name, metric_name, p_phrase

# A metaheuristic has to earn its place against these.
REFERENCE_SEARCHERS = {"optuna": "Optuna", "random": "random search"}


@dataclass(frozen=True)
class Verdict:
    sentence: str
    decided: bool = False


def verdict(comparison: Comparison) -> Verdict:
    if not comparison.ranked:
        return Verdict("No run has finished, so there is nothing to compare yet.")
    leader, *others = comparison.ranked
    study = comparison.arms[leader].study
    score = f"mean test {metric_name(comparison.metric)} ({comparison.mean(leader):.3f})"
    if not others:
        majority = study.majority_results[comparison.metric].mean()
        return Verdict(
            f"{leader} has no other arm to compare its {score} with; "
            f"always answering the majority class gives {majority:.3f}."
        )
    tied = [other for other in others if comparison.mean(other) == comparison.mean(leader)]
    lead = f"{listed([leader, *tied])} {'share' if tied else 'has'} the highest {score}"
    pairs = comparison.pairs(comparison.metric)
    pairs = pairs[pairs["arm"] == leader].set_index("other").reindex(others)
    beaten = pairs.index[(pairs["holm_p"] < ALPHA) & (pairs["difference"] > 0)]
    if len(beaten) == len(others):
        return Verdict(
            f"{leader} wins: its {score} is {gap(pairs['difference'].iloc[0])} above that of {others[0]}"
            f"{', the next best,' if others[1:] else ','} and the lead is more than noise "
            f"({'largest ' if others[1:] else ''}{p_phrase(pairs['holm_p'].max())}).",
            decided=True,
        )
    if len(comparison.split_families) > 1:
        return Verdict(
            f"Undecided: {lead}, but the studies used different data or splits and cannot be paired."
        )
    if study.has_one_test_set:
        return Verdict(
            f"Undecided: {lead}, but all repeats share one test set, so chance cannot be ruled out."
        )
    if pairs["holm_p"].isna().all():
        return Verdict(f"Undecided: {lead}, but a test needs at least two repeats that both arms finished.")
    close = listed(other for other in others if other not in beaten)
    close = "any other arm" if len(others) > 2 and not len(beaten) else close
    repeats = counted(int(pairs["repeats"].max()), "repeat")
    consolation = f"; it does beat {listed(beaten)}" if len(beaten) else ""
    return Verdict(
        f"Undecided: {lead}, but {repeats} cannot tell {leader if tied else 'it'} from {close}{consolation}."
    )


def _searcher(arm: ArmView) -> str:
    return arm.spec.stages[arm.searched_stage].searcher.partition(":")[0]


def _challenges(arm: ArmView, other: ArmView) -> bool:
    """Whether `other` is the same pipeline as `arm`, with Optuna or random search for its metaheuristic."""
    ours, theirs = (
        (each.spec.features_key, [(stage.model, stage.select) for stage in each.spec.stages])
        for each in (arm, other)
    )
    is_challenger = _searcher(arm) not in {*REFERENCE_SEARCHERS, "none", "grid"}
    return ours == theirs and is_challenger and _searcher(other) in REFERENCE_SEARCHERS


def searcher_losses(comparison: Comparison) -> list[str]:
    """Where a metaheuristic ended behind Optuna or random search, on the test rows or in the search."""
    sentences = []
    for measure in (comparison.metric, CV_SCORE):
        pairs = comparison.pairs(measure)
        behind = [
            pair
            for pair in pairs[pairs["difference"] < 0].sort_values("difference").to_dict("records")
            if _challenges(comparison.arms[pair["arm"]], comparison.arms[pair["other"]])
        ]
        # Each arm is named once, with its heaviest loss.
        lost = {pair["arm"]: pair for pair in reversed(behind) if pair["holm_p"] < ALPHA}
        trailed = [pair for pair in behind if pair["arm"] not in lost]
        clauses = [
            f"{arm} lost to {pair['other']} by {gap(pair['difference'])} ({p_phrase(pair['holm_p'])})"
            for arm, pair in lost.items()
        ]
        if trailed:
            rivals = {REFERENCE_SEARCHERS[_searcher(comparison.arms[pair["other"]])] for pair in trailed}
            names = listed(dict.fromkeys(pair["arm"] for pair in trailed))
            clauses.append(
                f"{names} trailed {' or '.join(sorted(rivals))} "
                f"by {'up to ' if trailed[1:] else ''}{gap(trailed[0]['difference'])}, which may be noise"
            )
        if clauses:
            sentences.append(f"On {measure_name(measure)}, {'; '.join(clauses)}.")
    return sentences


def cautions(comparison: Comparison) -> list[str]:
    """Reasons not to take the ranking at face value."""
    sentences = []
    if len(families := comparison.split_families) > 1:
        differ = "splits" if len({study.spec.data.fingerprint for study in families}) == 1 else "data"
        sentences.append(
            f"{listed(study.name for study in families)} used different {differ}, so their arms cannot be "
            "paired: no test is made between them."
        )
    planned = sum(arm.study.spec.repeats for arm in comparison.arms.values())
    if 0 < (finished := sum(len(arm.runs) for arm in comparison.arms.values())) < planned:
        sentences.append(
            f"Only {finished} of {planned} runs have finished. Means cover each arm's finished repeats, "
            "and tests the repeats that both arms finished."
        )
    cut_short = [
        label
        for label, arm in comparison.ranked.items()
        if any(stage.out_of_time for run in arm.runs for stage in run.stages)
    ]
    if cut_short:
        sentences.append(
            f"The time budget cut runs of {listed(cut_short)} short, so evaluations may be unequal."
        )
    weak = [
        label
        for label, arm in comparison.ranked.items()
        if comparison.mean(label) <= round(arm.study.majority_results[comparison.metric].mean(), 12)
    ]
    if weak:
        sentences.append(f"{listed(weak)} did no better than always answering the majority class.")
    constant = [
        label
        for label, arm in comparison.ranked.items()
        if any(np.count_nonzero(np.sum(run.confusion, axis=0)) == 1 for run in arm.runs)
    ]
    if constant:
        sentences.append(f"In at least one repeat, {listed(constant)} gave every test row the same class.")
    return sentences
