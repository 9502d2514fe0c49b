"""A study as its readers see it. Each part is read when first needed, without a lock, and then kept."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pavesearch.data.text import counted, printable
from pavesearch.metrics import METRICS, confusion_matrix
from pavesearch.records import TEST
from pavesearch.records.exhibits import read_traits
from pavesearch.records.folder import StudyFolder
from pavesearch.records.runs import Predictions, RunResult
from pavesearch.records.spec import ArmSpec, StudySpec
from pavesearch.records.tables import classes_table, results_table
from pavesearch.report.charts import ARM_COLOURS
from pavesearch.report.history import History
from pavesearch.report.shortcuts import Probe, probe_traits


def outline(spec: StudySpec) -> str:
    rows = counted(spec.data.rows, "image" if spec.data.kind == "images" else "row")
    arms, repeats = counted(len(spec.arms), "arm"), counted(spec.repeats, "repeat")
    return f"{rows} in {len(spec.data.classes)} classes, {arms}, {repeats}"


class StudyView:
    def __init__(self, path: Path, name: str | None = None, earlier: "StudyView | None" = None) -> None:
        self.folder = StudyFolder(path)
        self.name = name or printable(self.folder.path.name)
        study = self.folder.read_study()
        self.spec, self.about = study.spec, study.about
        self._history: History | None = earlier._history if earlier else None

    @cached_property
    def history(self) -> History:
        self._history = History(self.folder.journal, self._history)
        return self._history

    @cached_property
    def runs(self) -> list[RunResult]:
        return sorted(self.folder.read_runs(), key=lambda run: run.repeat)

    @cached_property
    def results(self) -> pd.DataFrame:
        return results_table(self.spec, self.runs)

    @cached_property
    def class_results(self) -> pd.DataFrame:
        return classes_table(self.spec, self.runs)

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        return self.folder.read_rows()

    @cached_property
    def splits(self) -> np.ndarray:
        return self.folder.read_splits()

    @cached_property
    def is_test(self) -> np.ndarray:
        return self.splits == TEST

    @cached_property
    def has_one_test_set(self) -> bool:
        """Whether several repeats all test on the same rows, as with a ready-made split."""
        return len(self.splits) > 1 and bool((self.is_test == self.is_test[0]).all())

    @cached_property
    def majority_results(self) -> pd.DataFrame:
        """What always answering the commonest training class scores, on each repeat that has a run."""
        labels, classes = self.rows["labels"].astype(np.int64), len(self.spec.data.classes)
        scores = []
        for repeat in self.results["repeat"].unique():
            truth = labels[self.is_test[repeat]]
            commonest = np.bincount(labels[~self.is_test[repeat]]).argmax()
            confusion = confusion_matrix(truth, np.full(len(truth), commonest), classes)
            scores.append({name: metric(confusion) for name, metric in METRICS.items()} | {"auc": 0.5})
        return pd.DataFrame(scores)

    @cached_property
    def probes(self) -> dict[str, Probe]:
        """What size alone and colour alone score, on the same repeats. Empty without stored traits."""
        if not (self.runs and (traits := read_traits(self.folder))):
            return {}
        is_test = self.is_test[self.results["repeat"].unique()]
        return probe_traits(traits, self.rows["labels"].astype(np.int64), is_test)

    @cached_property
    def arms(self) -> list["ArmView"]:
        # Arms are only ever appended to a study, so its order gives each a lasting colour.
        return [
            ArmView(self, arm, ARM_COLOURS[place % len(ARM_COLOURS)])
            for place, arm in enumerate(self.spec.arms)
        ]


@dataclass(eq=False)
class ArmView:
    study: StudyView
    spec: ArmSpec
    colour: str

    @cached_property
    def runs(self) -> list[RunResult]:
        return [run for run in self.study.runs if run.arm == self.spec.name]

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row per finished run, indexed by repeat."""
        return self.study.results[self.study.results["arm"] == self.spec.name].set_index("repeat")

    @cached_property
    def class_results(self) -> pd.DataFrame:
        return self.study.class_results[self.study.class_results["arm"] == self.spec.name]

    @cached_property
    def predictions(self) -> list[Predictions]:
        return [self.study.folder.read_predictions(run.arm, run.repeat) for run in self.runs]

    @property
    def searched_stage(self) -> int:
        """The stage that tells how the search went: the last with a searcher, or else the last."""
        searched = [number for number, stage in enumerate(self.spec.stages) if stage.searcher != "none"]
        return searched[-1] if searched else len(self.spec.stages) - 1

    def trials(self, stage: int) -> pd.DataFrame:
        return self.study.history.of_stage(self.spec.name, stage)
