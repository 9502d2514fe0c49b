"""The Python interface: describe a study, run it, read its tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pavesearch.data import Dataset, load_dataset
from pavesearch.errors import InputError
from pavesearch.models import MODELS, Model
from pavesearch.recipes import RECIPES
from pavesearch.recipes.recipe import Recipe
from pavesearch.records.folder import StudyFolder
from pavesearch.search.registry import Searcher
from pavesearch.study.arms import Arm, Features, Selection, cross
from pavesearch.study.conduct import conduct
from pavesearch.study.display import make_console
from pavesearch.study.lifecycle import salvaging
from pavesearch.study.plan import make_plan
from pavesearch.study.settings import Protocol, Venue, given, listed
from pavesearch.study.splits import fitted_to

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

DEFAULT_FEATURES = "dinov2"
DEFAULT_MODEL = "svm"
DEFAULT_SEARCHERS = ("ssa", "woa", "aheo", "optuna")


@dataclass(frozen=True)
class StudyResult:
    """The tables of a study folder, read on first use."""

    path: Path

    @cached_property
    def results(self) -> "pd.DataFrame":
        """A row per run."""
        from pavesearch.records.tables import results_table

        folder = StudyFolder(self.path)
        return results_table(folder.read_study().spec, folder.read_runs())

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """A row per trial."""
        from pavesearch.records.tables import trials_table

        folder = StudyFolder(self.path)
        return trials_table(folder.read_study().spec, folder.journal)

    @cached_property
    def classes(self) -> "pd.DataFrame":
        """A row per run and class."""
        from pavesearch.records.tables import classes_table

        folder = StudyFolder(self.path)
        return classes_table(folder.read_study().spec, folder.read_runs())


class Study:
    """A dataset, arms and repeats. Creating one checks everything; `run` does the work.

    Arms are every combination of `features`, `models` and `searchers`, or a `recipe`'s, or given as `arms`.
    A setting left at None takes the recipe's value, else the default. docs/studies.md describes each.
    """

    def __init__(
        self,
        data: "str | Path | pd.DataFrame",
        *,
        recipe: str | Recipe | None = None,
        features: Features | Sequence[Features] | None = None,
        models: str | Model | Sequence[str | Model] | None = None,
        searchers: Searcher | Sequence[Searcher] | None = None,
        arms: Sequence[Arm] | None = None,
        select: str | Selection | None = None,
        search_features: bool = False,
        threshold: str | None = None,
        label: str | None = None,
        groups: str | None = None,
        budget: int | None = None,
        repeats: int | None = None,
        seed: int | None = None,
        metric: str | None = None,
        split: str | None = None,
        test_size: float | None = None,
        folds: int | None = None,
        threads: int | None = None,
        time_budget: float | None = None,
        engine: str | None = None,
        cpus: int | None = None,
        gpus: float | None = None,
        trial_limit: float | None = None,
        address: str | None = None,
        user: str | None = None,
        cache: str | Path | None = None,
        out: str | Path | None = None,
        keep: str | None = None,
    ) -> None:
        chosen = RECIPES.load(recipe) if isinstance(recipe, str) else recipe
        if chosen is not None and not isinstance(chosen, Recipe):
            raise InputError(f"{recipe!r} is not a Recipe.")
        if arms is not None and any(each is not None for each in (recipe, features, models, searchers)):
            raise InputError("Give either arms, or a recipe, features, models and searchers; not both.")
        if (chosen or arms is not None) and (select or search_features):
            raise InputError(
                "Selection and feature search apply to plain arms, not to a recipe's or your own."
            )
        protocol = replace(
            chosen.protocol if chosen else Protocol(),
            **given(budget=budget, repeats=repeats, seed=seed, metric=metric, split=split),
            **given(test_size=test_size, folds=folds, threads=threads, time_budget=time_budget),
        )
        self.venue = Venue(
            **given(engine=engine, cpus=cpus, gpus=gpus, trial_limit=trial_limit),
            **given(address=address, user=user, cache=cache),
        )
        dataset = load_dataset(data, label=label, groups=groups)
        protocol = fitted_to(dataset, protocol, repeats_given=repeats is not None)
        lists = {"features": listed(features), "models": listed(models), "searchers": listed(searchers)}
        if recipes := [name for name in RECIPES if name in (lists["models"] or ()) and name not in MODELS]:
            raise InputError(f"{recipes[0]} is a recipe, not a model: give --recipe {recipes[0]}.")
        if chosen:
            arms = chosen.arms_for(dataset, **lists, budget_given=budget is not None, venue=self.venue)
        elif arms is None:
            arms = cross(
                lists["features"] or [DEFAULT_FEATURES if dataset.kind == "images" else None],
                lists["models"] or [DEFAULT_MODEL],
                lists["searchers"] or DEFAULT_SEARCHERS,
                select=Selection.parse(select) if isinstance(select, str) else select,
                search_features=search_features,
            )
        if threshold is not None:
            arms = [replace(arm, threshold=threshold) for arm in arms]
        self.plan = make_plan(dataset, arms, protocol)
        self._keep = keep
        self._recipe_name = recipe if isinstance(recipe, str) else None
        self.folder = StudyFolder(out or _default_folder(dataset, self._recipe_name))

    def run(self, *, quiet: bool = False) -> StudyResult:
        """Do whatever the folder lacks, then write its tables and report, and print the comparison."""
        console = make_console(quiet=quiet)
        with self.folder.writing():
            self._introduce(console)
            with salvaging(self.folder, lambda: self._report(console), self._write_tables):
                conduct(
                    self.plan, self.folder, self.venue, console, recipe=self._recipe_name, keep=self._keep
                )
            self._report(console)
        return StudyResult(self.folder.path)

    def _introduce(self, console: "Console") -> None:
        dataset, spec = self.plan.dataset, self.plan.spec
        unit = "images" if dataset.kind == "images" else f"rows of {len(dataset.columns)} features"
        console.print(f"{dataset.source}: {len(dataset):,} {unit} in {len(dataset.classes)} classes.")
        for line in (dataset.grouping, *dataset.notes):
            console.print(line)
        console.print(f"Arms: {len(spec.arms)}. Repeats: {spec.repeats}. Folder: {self.folder.path}")

    def _write_tables(self) -> None:
        from pavesearch.records.tables import write_tables

        write_tables(self.folder)

    def _report(self, console: "Console") -> None:
        from pavesearch.report import print_comparison, write_report
        from pavesearch.study.exhibits import store_mistakes

        self._write_tables()
        store_mistakes(self.folder, self.plan.dataset)
        report = write_report(self.folder.path, figures=False)
        if not console.quiet:
            print_comparison(self.folder.path, console)
        console.print(f"Report: {report}", soft_wrap=True)


def _default_folder(dataset: Dataset, recipe: str | None) -> Path:
    name = "-".join(filter(None, [Path(dataset.source).resolve().stem, recipe]))
    return Path("studies", re.sub(r"[^\w.-]+", "-", name))
