"""A search's best scores against CPU time, for auto.py."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import psutil

Run = dict[str, Any]  # its CPU seconds, and (seconds, CV score, test score) at each new best
ROUNDING = 1e-9


class Step(NamedTuple):
    """A new best."""

    seconds: float
    score: float
    params: dict[str, Any]


class Trace:
    """A search's improvements against CPU time. It is over once it has matched or outlasted every rival."""

    def __init__(self, clock: Callable[[], float], rivals: Sequence[Run], imports: float) -> None:
        self.clock, self.rivals, self.began = clock, rivals, clock() - imports
        self.steps: list[Step] = []
        self.seconds, self.over = 0.0, False

    def note(self, score: float, params: dict[str, Any]) -> None:
        self.seconds = self.clock() - self.began
        if not self.steps or score > self.steps[-1].score + ROUNDING:
            self.steps.append(Step(self.seconds, float(score), dict(params)))
        self.over = bool(self.rivals) and all(
            self.seconds > rival["seconds"] or self.steps[-1].score >= best(rival) - ROUNDING
            for rival in self.rivals
        )

    def result(self, test: Callable[[dict[str, Any]], float]) -> dict[str, Any]:
        steps = [(step.seconds, step.score, test(step.params)) for step in self.steps]
        return {"seconds": self.seconds, "steps": steps}


@cache
def import_seconds(module: str) -> float:
    """Every contender pays for importing its sampler. None pays for the libraries that fit."""
    code = f"import numpy, time; t = time.process_time(); import {module}; print(time.process_time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(2))


def cluster_clock() -> Callable[[], float]:
    """CPU seconds of the driver and of every process of its Ray: workers, raylet and the rest."""
    clocks = [~child.pid << 3 | 2 for child in psutil.Process().children(recursive=True)]  # CPUCLOCK_SCHED
    last = dict.fromkeys(clocks, 0.0)

    def read() -> float:
        for clock in clocks:
            with suppress(OSError):
                last[clock] = time.clock_gettime(clock)
        return time.process_time() + sum(last.values())

    return read


def best(run: dict[str, Any]) -> float:
    return run["steps"][-1][1]


def reach(run: dict[str, Any], rival: dict[str, Any]) -> tuple[float, float]:
    """The share of the rival's whole time that a run took to match its best, and the test score then.

    A run that has not matched it within that time takes for ever, and is tested on its best by then.
    """
    in_time = [step for step in run["steps"] if step[0] <= rival["seconds"]] or run["steps"][:1]
    for seconds, score, test in in_time:
        if score >= best(rival) - ROUNDING:
            return seconds / rival["seconds"], test
    return math.inf, in_time[-1][2]
