"""Counting finished work, for the terminal and for the state file that the dashboard watches."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from pavesearch.records.folder import StudyFolder
from pavesearch.records.journal import Trial
from pavesearch.records.runs import RunResult
from pavesearch.records.state import HEARTBEAT_SECONDS, ArmProgress, State, Status


class Progress:
    def __init__(self, arms: list[str], repeats: int) -> None:
        self.arms = {name: ArmProgress() for name in arms}
        self.repeats = repeats

    def count_earlier(self, run: RunResult) -> None:
        tally, trials = self.arms[run.arm], sum(stage.evaluations for stage in run.stages)
        tally.trials += trials
        tally.planned_trials += trials
        tally.runs += 1
        tally.offer(run.stages[-1].cv_score)

    def count(self, trial: Trial, *, final: bool) -> None:
        tally = self.arms[trial["arm"]]
        tally.trials += 1
        tally.failed_trials += trial["status"] == "failed"
        if final and trial["status"] == "ok" and trial["score"] is not None:
            tally.offer(trial["score"])

    def stage_ended(self, arm: str, beyond_plan: int) -> None:
        """A finite space can end before its budget does."""
        self.arms[arm].planned_trials += beyond_plan

    def state(self, status: Status, error: str | None = None) -> State:
        arms = {name: replace(tally) for name, tally in self.arms.items()}
        return State(status=status, heartbeat=time.time(), arms=arms, error=error)


@contextmanager
def heartbeat(folder: StudyFolder, progress: Progress) -> Iterator[None]:
    """Keep the state file fresh, and leave in it how the block ended."""
    ended = threading.Event()

    def write(status: Status, error: str | None = None) -> None:
        with suppress(OSError):  # on a full disk the journal stops the study, and says why
            folder.write_state(progress.state(status, error))

    def beat() -> None:
        write("running")
        while not ended.wait(HEARTBEAT_SECONDS):
            write("running")

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    ending: tuple[Status, str | None] = ("interrupted", None)
    try:
        yield
        ending = ("finished", None)
    except Exception as error:
        ending = ("failed", str(error))
        raise
    finally:
        ended.set()
        thread.join()
        write(*ending)
