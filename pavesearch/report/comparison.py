"""Which arm is ahead, and whether the gap is more than noise."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from pavesearch.records.spec import StageSpec
from pavesearch.report.statistics import TTest, corrected_t_test, holm, wilcoxon
from pavesearch.report.view import ArmView, StudyView

CV_SCORE = "cv_score"
PAIR_COLUMNS = ["arm", "other", "repeats", "difference", "margin", "wilcoxon_p", "t_p"]


def share_splits(one: StudyView, other: StudyView, *, folds: bool = False) -> bool:
    """Whether the repeats that both studies have test on the same rows (and use the same `folds`)."""
    if one is other:
        return True
    first, second = (study.splits if folds else study.is_test for study in (one, other))
    repeats = min(len(first), len(second))
    same_data = one.spec.data.fingerprint == other.spec.data.fingerprint
    return same_data and np.array_equal(first[:repeats], second[:repeats])


def objective(stage: StageSpec) -> tuple[str, float]:
    """What a stage's scores measure. Scores of different objectives cannot be compared."""
    return stage.metric, stage.select.weight if stage.select else 1.0


def _can_pair(arm: ArmView, other: ArmView, measure: str) -> bool:
    if measure == CV_SCORE and objective(arm.spec.stages[-1]) != objective(other.spec.stages[-1]):
        return False
    return share_splits(arm.study, other.study, folds=measure == CV_SCORE)


class Comparison:
    """The arms of one or more studies, by label. `shown` filters what is displayed, never what is tested."""

    def __init__(
        self, studies: Sequence[StudyView], metric: str | None = None, shown: Sequence[str] = ()
    ) -> None:
        self.studies = studies
        self.metric = metric or studies[0].spec.metric
        self.all_arms = {
            f"{study.name}: {arm.spec.name}" if len(studies) > 1 else arm.spec.name: arm
            for study in studies
            for arm in study.arms
        }
        self.arms = {label: arm for label, arm in self.all_arms.items() if not shown or label in shown}
        self._pairs: dict[str, pd.DataFrame] = {}

    @cached_property
    def ranked(self) -> dict[str, ArmView]:
        """The shown arms that have a finished run, best mean test metric first."""
        finished = [label for label, arm in self.arms.items() if arm.runs]
        return {label: self.arms[label] for label in sorted(finished, key=lambda label: -self.mean(label))}

    @cached_property
    def split_families(self) -> list[StudyView]:
        """One study for each set of splits that a ranked arm was tested on, the leader's first."""
        families: list[StudyView] = []
        for arm in self.ranked.values():
            if not any(share_splits(arm.study, study) for study in families):
                families.append(arm.study)
        return families

    def mean(self, label: str) -> float:
        return round(float(self.all_arms[label].results[self.metric].mean()), 12)

    def pairs(self, measure: str) -> pd.DataFrame:
        """`arm` minus `other` for the shown arms that can be paired, in both directions."""
        if measure not in self._pairs:
            pairs = self._test_all_pairs(measure)
            pairs = pairs[pairs["arm"].isin(self.arms) & pairs["other"].isin(self.arms)]
            mirrored = pairs.assign(
                arm=pairs["other"], other=pairs["arm"], difference=0 - pairs["difference"]
            )
            self._pairs[measure] = pd.concat([pairs, mirrored], ignore_index=True)
        return self._pairs[measure]

    def _test_all_pairs(self, measure: str) -> pd.DataFrame:
        scores: dict[str, dict] = {
            label: arm.results[measure].to_dict() for label, arm in self.all_arms.items()
        }
        rows = []
        for (label, arm), (other_label, other) in combinations(self.all_arms.items(), 2):
            ours, theirs = scores[label], scores[other_label]
            repeats = sorted(ours.keys() & theirs.keys())
            if not repeats or not _can_pair(arm, other, measure):
                continue
            differences = np.array([ours[repeat] - theirs[repeat] for repeat in repeats])
            test_share = arm.study.is_test[repeats].mean()
            # On one test set the repeats vary only the seeds, and the test would take that for all the noise.
            resampled = not arm.study.has_one_test_set
            scored = arm.study.spec.data.rows * (1 - test_share if measure == CV_SCORE else test_share)
            test = (
                corrected_t_test(differences, test_share / (1 - test_share), scored) if resampled else TTest()
            )
            difference = round(differences.mean(), 12)
            rows.append(
                (label, other_label, len(repeats), difference, test.margin, wilcoxon(differences), test.p)
            )
        pairs = pd.DataFrame(rows, columns=PAIR_COLUMNS)
        return pairs.assign(holm_p=holm(pairs["t_p"].to_numpy(float)))
