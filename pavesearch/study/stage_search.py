"""The search of one stage: ask, score, journal and tell, a generation at a time."""

import asyncio
import math
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from pavesearch.hashing import derive_seed
from pavesearch.models.thresholds import Thresholds
from pavesearch.records import TEST
from pavesearch.records.journal import JournalWriter, Trial
from pavesearch.records.runs import StageResult
from pavesearch.study.candidates import Candidate, kept_columns
from pavesearch.study.plan import PlannedArm
from pavesearch.study.progress import Progress
from pavesearch.study.racing import Race, choose_race
from pavesearch.study.repeat import Inputs, Repeat, RunError
from pavesearch.study.scorer import Score, candidate_key

Recorded = dict[int, dict[int, Trial]]  # by stage, then index


@dataclass(frozen=True)
class RunContext:
    arm: PlannedArm
    repeat: Repeat
    recorded: Recorded
    journal: JournalWriter
    progress: Progress

    def seed(self, stage: int) -> int:
        arm, study = self.arm.spec, self.repeat.workshop.plan.spec
        return derive_seed(study.seed, self.repeat.number, arm.seeded_as or arm.name, stage)


@dataclass(frozen=True)
class Searched:
    """All stages of a run, before the last one is tested."""

    results: list[StageResult]
    inputs: Inputs  # of the last stage
    seconds: float
    size: int = 0  # of an ensemble's members
    thresholds: Thresholds | None = None


class StageSearch:
    def __init__(self, run: RunContext, number: int, inputs: Inputs) -> None:
        self._run, self._number, self._inputs = run, number, inputs
        self._stage = run.arm.stages[number]
        self._recorded = run.recorded.get(number, {})
        self._scorer = run.repeat.scorer(self._stage, inputs)
        rows = int((run.repeat.fold_of != TEST).sum())
        self._race = choose_race(self._stage.spec.race, self._stage.model, len(self._scorer.folds), rows)
        self._seen: set[bytes] = set()
        self._errors: Counter[str] = Counter()
        self._best: Trial | None = None
        self._best_score = -math.inf
        self._count = 0
        self.seconds = 0.0

    async def best(self, given: Candidate, deadline: float) -> StageResult:
        """Search until the budget or the time is spent. `given` is the candidate of the searcher `none`."""
        search = self._stage.search(self._inputs.width(), self._run.seed(self._number))
        generation = 0
        while (candidates := search.ask()) and not self._out_of_time(deadline):
            if self._stage.spec.searcher == "none":
                candidates = [dict(given)]
            trials = [self._begin(candidate, generation) for candidate in candidates]
            # Trials end in any order, and are told in this one: only the seed decides the search.
            search.tell(
                await (self._score_in_race(self._race, trials) if self._race else self._score(trials))
            )
            generation += 1
        self._run.progress.stage_ended(self._run.arm.spec.name, self._count - self._stage.planned_trials)
        return self._result(search.settings, out_of_time=bool(candidates))

    def _out_of_time(self, deadline: float) -> bool:
        if deadline == math.inf or self._recorded or not self._best:
            return False
        # If the journal goes on to a later stage, this is where time ran out before.
        later = len(self._run.arm.stages) - 1 if self._run.arm.spec.ensemble else self._number + 1
        return time.monotonic() > deadline or bool(self._run.recorded.get(later))

    def _begin(self, candidate: dict[str, Any], generation: int) -> Trial:
        key, index = candidate_key(candidate), self._count
        repeated = key in self._seen
        self._seen.add(key)
        self._count += 1
        if recorded := self._recorded.get(index):
            if candidate_key(recorded["params"]) != key:
                raise RunError(
                    f"it cannot resume, because trial {index} is now {candidate} but the journal has "
                    f"{recorded['params']}. Has a library or the searcher changed?"
                )
            return recorded
        return Trial(
            arm=self._run.arm.spec.name,
            repeat=self._run.repeat.number,
            stage=self._number,
            index=index,
            generation=generation,
            status="ok",
            score=None,
            seconds=0,
            params=candidate,
            repeated=repeated,
            feature_count=self._inputs.width(candidate),
            size=0,
        )

    async def _score(self, trials: list[Trial]) -> list[float]:
        await asyncio.gather(*map(self._score_whole, trials))
        self._tally(trials)
        return [_or_nan(trial["score"]) for trial in trials]

    async def _score_whole(self, trial: Trial) -> None:
        if trial["index"] not in self._recorded:
            score = await self._scorer.score(trial["params"])
            _add(trial, score)
            trial["score"] = None if score.error else self._fitness(trial, score.value)
        elif (
            not self._stage.spec.select
        ):  # a selection's score has its reward in it, which is not the scorer's
            value = _or_nan(trial["score"])
            known = Score(value, trial["seconds"], trial["size"], trial.get("error"), trial.get("curves"))
            self._scorer.remember(trial["params"], known)
        self._end(trial)

    async def _score_in_race(self, race: Race, trials: list[Trial]) -> list[float]:
        """A stopped trial is told as far below the best as it was behind the leader, so it never leads."""
        running, behind = trials, {}
        for rung in range(race.rungs):
            await asyncio.gather(*(self._climb(race, trial, rung) for trial in running))
            for trial in running:
                if len(trial["rungs"]) <= rung:
                    self._end(trial)
            running = [trial for trial in running if len(trial["rungs"]) > rung]
            if not running:
                break
            standings = [self._standing(race, trial, rung) for trial in running]
            leader = max([*standings, *([self._standing(race, self._best, rung)] if self._best else [])])
            last = rung == race.rungs - 1
            cut = math.inf if last else race.cut(standings, leader, rung)
            for trial, standing in zip(running, standings, strict=True):
                if standing < cut:
                    trial["status"], trial["score"] = "ok" if last else "stopped", standing
                    behind[trial["index"]] = leader - standing
                    self._end(trial)
            running = [trial for trial, standing in zip(running, standings, strict=True) if standing >= cut]
        self._tally(trials)
        best = self._best_score if self._best else math.nan
        return [
            best - behind[trial["index"]] if trial["status"] == "stopped" else _or_nan(trial["score"])
            for trial in trials
        ]

    async def _climb(self, race: Race, trial: Trial, rung: int) -> None:
        if trial["index"] not in self._recorded:
            score = await self._scorer.score(*race.request(trial["params"], rung))
            _add(trial, score)
            trial.setdefault("rungs", []).extend([] if score.error else [score.value])

    def _standing(self, race: Race, trial: Trial, rung: int) -> float:
        return self._fitness(trial, race.standing(trial["rungs"][: rung + 1]))

    def _fitness(self, trial: Trial, score: float) -> float:
        if not (select := self._stage.spec.select):
            return score
        return select.weight * score + (1 - select.weight) * (
            1 - trial["feature_count"] / self._inputs.width()
        )

    def _end(self, trial: Trial) -> None:
        if not self._recorded.pop(trial["index"], None):
            self._run.journal.append(trial)
        self._run.progress.count(trial, final=self._stage is self._run.arm.stages[-1])

    def _tally(self, trials: list[Trial]) -> None:
        for trial in trials:
            self.seconds += 0 if trial["repeated"] else trial["seconds"]
            if trial["status"] == "failed":
                self._errors[trial["error"]] += 1
            elif trial["status"] == "ok" and (score := _or_nan(trial["score"])) > self._best_score:
                self._best, self._best_score = trial, score

    def _result(self, searcher_settings: dict[str, Any], *, out_of_time: bool) -> StageResult:
        if not (best := self._best):
            failures = self._errors.total()
            which = (
                f"all {failures} trials" if failures == self._count else "every trial that was not stopped"
            )
            raise RunError(f"{which} failed: {self._errors.most_common(1)[0][0]}")
        columns = kept_columns(self._inputs.columns, best["params"])
        return StageResult(
            params=best["params"],
            cv_score=self._best_score,
            best_index=best["index"],
            evaluations=self._count,
            distinct=len(self._seen),
            feature_count=best["feature_count"],
            selected=None if columns is None else tuple(self._inputs.names[column] for column in columns),
            searcher_settings=searcher_settings,
            out_of_time=out_of_time,
        )


def _add(trial: Trial, score: Score) -> None:
    trial["seconds"], trial["size"] = round(trial["seconds"] + score.seconds, 6), score.size
    if score.error:
        trial["status"], trial["error"] = "failed", score.error
    if score.curves:
        trial["curves"] = score.curves


def _or_nan(score: float | None) -> float:
    return math.nan if score is None else score
