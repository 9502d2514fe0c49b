"""A benchmark as its readers see it, and what its runs say about the optimizers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from pavesearch.records.bench import BenchFolder, runs_table
from pavesearch.report.charts import ARM_COLOURS
from pavesearch.report.statistics import holm
from pavesearch.search.functions import ERROR_FLOOR, centre_bias

# Optimizers that end in the same local minimum differ in the last digits; they must still tie.
TIE_DIGITS = 9


@dataclass(frozen=True)
class Friedman:
    ranks: pd.Series  # each optimizer's mean over functions, best first
    statistic: float
    p: float
    pair_p: pd.Series  # by (better, worse), with Holm's correction over all pairs


def friedman(errors: pd.DataFrame) -> Friedman:
    """Rank the columns within each row, and test whether their mean ranks differ. Ties share a rank."""
    ranks, (rows, columns) = errors.rank(axis=1), errors.shape
    means = ranks.mean().sort_values(kind="stable")
    # Measured rather than assumed, which is the correction for ties. It is 0 only if everything ties.
    variance = float(ranks.var(axis=1).mean()) / rows if columns > 1 else 0.0
    scores = (means - (columns + 1) / 2) / (np.sqrt(variance) or 1)
    statistic = float((scores**2).sum())
    pairs = list(combinations(means.index, 2))
    gaps = np.array([scores[worse] - scores[better] for better, worse in pairs])
    pair_p = pd.Series(dict(zip(pairs, holm(2 * ndtr(-gaps / np.sqrt(2))), strict=True)), dtype=float)
    return Friedman(means, statistic, float(chdtrc(columns - 1, statistic)) if variance else 1.0, pair_p)


class BenchView:
    def __init__(self, path: Path, name: str | None = None) -> None:
        self.folder = BenchFolder(path)
        self.name = name or self.folder.path.name
        bench = self.folder.read_bench()
        self.spec, self.about = bench.spec, bench.about
        self.colours = {
            arm.name: ARM_COLOURS[place % len(ARM_COLOURS)] for place, arm in enumerate(self.spec.arms)
        }

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per journalled run. Errors below the floor count as the floor, as they do in CEC's rules."""
        runs = runs_table(self.spec, self.folder.journalled_runs())
        return runs.assign(error=runs["error"].clip(lower=ERROR_FLOOR))

    @cached_property
    def compared(self) -> pd.DataFrame:
        """The runs on the suite itself, of those functions and repeats that no started optimizer lacks."""
        runs = self.runs[~self.runs["centred"]]
        entrants = runs.groupby(["function", "repeat"])["searcher"].transform("size")
        return runs[entrants == runs["searcher"].nunique()]

    def per_function(self, statistic: str) -> pd.DataFrame:
        """A statistic of the errors over repeats: functions down, optimizers across."""
        table = self.compared.groupby(["function", "searcher"])["error"].agg(statistic).unstack()
        return table.loc[self.compared["function"].unique(), self.compared["searcher"].unique()]

    @cached_property
    def mean_errors(self) -> pd.DataFrame:
        return self.per_function("mean").map(lambda error: float(f"{error:.{TIE_DIGITS}g}"))

    @cached_property
    def friedman(self) -> Friedman:
        return friedman(self.mean_errors)

    @cached_property
    def biases(self) -> dict[str, float]:
        """Each optimizer's centre bias, over every centred run and its shifted twin."""
        shifted, centred = (self.runs[self.runs["centred"] == flag] for flag in (False, True))
        twins = shifted.merge(centred, on=["searcher", "function", "repeat"], suffixes=("", "_centred"))
        return {
            str(name): centre_bias(runs["error"].to_numpy(), runs["error_centred"].to_numpy())
            for name, runs in twins.groupby("searcher", sort=False)
        }
