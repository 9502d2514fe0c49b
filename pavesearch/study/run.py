"""One run: for each stage, ask, score, journal and tell; then test the last stage's best, once."""

import asyncio
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from pavesearch.hashing import derive_seed
from pavesearch.metrics import auc, confusion_matrix
from pavesearch.records import TEST
from pavesearch.records.journal import JournalWriter, Trial
from pavesearch.records.runs import Predictions, RunResult, StageResult
from pavesearch.search import Mask
from pavesearch.study.candidates import MASK, Candidate, kept_columns
from pavesearch.study.plan import PlannedArm, PlannedStage
from pavesearch.study.problem import Tested
from pavesearch.study.progress import Progress
from pavesearch.study.repeat import Inputs, Repeat, RunError
from pavesearch.study.scorer import Score, Scorer, candidate_key

Recorded = dict[tuple[int, int], Trial]  # by stage and index


class Run:
    def __init__(
        self, arm: PlannedArm, repeat: Repeat, recorded: Recorded, journal: JournalWriter, progress: Progress
    ) -> None:
        self.arm, self.repeat, self.recorded = arm, repeat, recorded
        self.journal, self.progress = journal, progress
        self.seconds = 0.0

    async def finish(self) -> tuple[RunResult, Predictions]:
        inputs = await self.repeat.workshop.first_inputs(self.arm)
        results: list[StageResult] = []
        for number, stage in enumerate(self.arm.stages):
            given = dict(stage.spec.published)
            if stage.spec.select and stage.spec.select.control:
                inputs, given[MASK] = self._random_mask(inputs, number)
            results.append(await _StageSearch(self, number, stage, inputs).best(given))
            if stage is not self.arm.stages[-1]:
                inputs = await self.repeat.after(stage, inputs, results[-1].params)
        return await self._test(self.repeat.scorer(self.arm.stages[-1], inputs), tuple(results))

    def seed(self, stage: int) -> int:
        name = self.arm.spec.seeded_as or self.arm.spec.name
        return derive_seed(self.repeat.workshop.plan.spec.seed, self.repeat.number, name, stage)

    def _random_mask(self, inputs: Inputs, stage: int) -> tuple[Inputs, str]:
        unselected = replace(inputs, columns=inputs.before_mask)
        drawn = np.random.default_rng(self.seed(stage)).choice(
            unselected.width(), inputs.width(), replace=False
        )
        return unselected, Mask(unselected.width()).text(drawn)

    async def _test(self, scorer: Scorer, stages: tuple[StageResult, ...]) -> tuple[RunResult, Predictions]:
        outcome = await scorer.test(stages[-1].params)
        if outcome.error:
            raise RunError(f"its final fit failed: {outcome.error}")
        tested: Tested = outcome.value
        rows = np.flatnonzero(self.repeat.fold_of == TEST)
        truth, classes = self.repeat.workshop.plan.dataset.labels[rows], tested.scores.shape[1]
        result = RunResult(
            arm=self.arm.spec.name,
            repeat=self.repeat.number,
            stages=stages,
            seconds=round(self.seconds + outcome.seconds, 6),
            train_rows=len(self.repeat.fold_of) - len(rows),
            confusion=confusion_matrix(truth, tested.scores.argmax(axis=1), classes).tolist(),
            auc=tuple(auc(truth == label, tested.scores[:, label]) for label in range(classes)),
            size=tested.size,
            curves=tested.curves,
        )
        return result, Predictions(rows, tested.scores)


class _StageSearch:
    def __init__(self, run: Run, number: int, stage: PlannedStage, inputs: Inputs) -> None:
        self._run, self._number, self._stage, self._inputs = run, number, stage, inputs
        self._scorer = run.repeat.scorer(stage, inputs)
        self._seen: set[bytes] = set()
        self._errors: Counter[str] = Counter()
        self._best: Trial | None = None
        self._count = 0

    async def best(self, given: Candidate) -> StageResult:
        """Search to the end of the budget. `given` is the candidate of the searcher `none`."""
        search = self._stage.search(self._inputs.width(), self._run.seed(self._number))
        generation = 0
        while candidates := search.ask():
            if self._stage.spec.searcher == "none":
                candidates = [dict(given)]
            trials = [self._begin(candidate, generation) for candidate in candidates]
            # Trials end in any order, and are told in this one: only the seed decides the search.
            await asyncio.gather(*map(self._complete, trials))
            search.tell([math.nan if trial["score"] is None else trial["score"] for trial in trials])
            self._tally(trials)
            generation += 1
        self._run.progress.stage_ended(self._run.arm.spec.name, self._count - self._stage.planned_trials)
        return self._result(search.settings)

    def _begin(self, candidate: dict[str, Any], generation: int) -> Trial:
        key, index, run = candidate_key(candidate), self._count, self._run
        trial = Trial(
            arm=run.arm.spec.name,
            repeat=run.repeat.number,
            stage=self._number,
            index=index,
            generation=generation,
            status="failed",
            score=None,
            seconds=0,
            params=candidate,
            repeated=key in self._seen,
            feature_count=self._inputs.width(candidate),
            size=0,
        )
        recorded = run.recorded.get((self._number, index))
        if recorded and candidate_key(recorded["params"]) != key:
            raise RunError(
                f"it cannot resume, because trial {index} is now {candidate} but the journal has "
                f"{recorded['params']}. Has a library or the searcher changed?"
            )
        self._seen.add(key)
        self._count += 1
        return trial

    async def _complete(self, trial: Trial) -> None:
        if recorded := self._run.recorded.pop((self._number, trial["index"]), None):
            trial.update(recorded)
            self._remember(trial)
        else:
            score = await self._scorer.score(trial["params"])
            trial["seconds"], trial["size"] = score.seconds, score.size
            if score.error:
                trial["error"] = score.error
            else:
                trial["status"], trial["score"] = "ok", self._fitness(score.value, trial["feature_count"])
            if score.curves:
                trial["curves"] = score.curves
            self._run.journal.append(trial)
        self._run.progress.count(trial, final=self._stage is self._run.arm.stages[-1])

    def _remember(self, trial: Trial) -> None:
        # A selection's journalled score includes its reward for fewer columns, which the scorer must not see.
        if not self._stage.spec.select:
            value = math.nan if trial["score"] is None else trial["score"]
            score = Score(value, trial["seconds"], trial["size"], trial.get("error"), trial.get("curves"))
            self._scorer.remember(trial["params"], score)

    def _fitness(self, score: float, feature_count: int) -> float:
        if not (select := self._stage.spec.select):
            return score
        return select.weight * score + (1 - select.weight) * (1 - feature_count / self._inputs.width())

    def _tally(self, trials: list[Trial]) -> None:
        for trial in trials:
            self._run.seconds += 0 if trial["repeated"] else trial["seconds"]
            if trial["status"] == "failed":
                self._errors[trial["error"]] += 1
            elif not self._best or (trial["score"] or 0) > (self._best["score"] or 0):
                self._best = trial

    def _result(self, searcher_settings: dict[str, Any]) -> StageResult:
        if not (best := self._best):
            raise RunError(f"all {self._count} trials failed: {self._errors.most_common(1)[0][0]}")
        columns = kept_columns(self._inputs.columns, best["params"])
        assert best["score"] is not None
        return StageResult(
            params=best["params"],
            cv_score=best["score"],
            best_index=best["index"],
            evaluations=self._count,
            distinct=len(self._seen),
            feature_count=best["feature_count"],
            selected=None if columns is None else tuple(self._inputs.names[column] for column in columns),
            searcher_settings=searcher_settings,
        )
