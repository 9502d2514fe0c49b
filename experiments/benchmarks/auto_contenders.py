"""The contenders of auto.py: Optuna and FLAML over library estimators, and our own searchers."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unittest import mock

import numpy as np
import optuna
import pandas as pd
from auto_tasks import BINS, EPOCHS, FLAML_LOW_COST, FOLDS, MODELS, SPACES, TRIALS
from auto_timing import Run, Trace, cluster_clock, import_seconds
from lightgbm import LGBMClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pavesearch import Study
from pavesearch.hashing import derive_seed
from pavesearch.models import Fold, create_model
from pavesearch.records import TEST
from pavesearch.search import Choice, Int, Search
from pavesearch.study.arms import Arm, Stage
from pavesearch.study.conduct import conduct
from pavesearch.study.display import make_console
from pavesearch.study.splits import draw_split


@dataclass
class Contest:
    """One task and seed."""

    family: str
    frame: pd.DataFrame
    seed: int

    def study(self, searcher: str, budget: int, out: str) -> Study:
        arm = Arm(searcher, [Stage(MODELS[self.family], searcher, space=SPACES[self.family])])
        settings = {"budget": budget, "repeats": 1, "folds": FOLDS, "seed": self.seed, "out": out}
        return Study(self.frame, arms=[arm], label="label", **settings)

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        plan = self.study("random", 1, "unused").plan
        return plan.dataset.table, plan.dataset.labels, draw_split(plan.dataset, plan.spec, 0)

    def estimator(self, params: dict[str, Any]) -> Any:
        if self.family == "lightgbm":
            return LGBMClassifier(
                **params, max_bin=BINS, n_jobs=1, force_col_wise=True, verbose=-1, random_state=self.seed
            )
        if self.family == "svm":
            gamma = params["relative_gamma"] / self.rows[0].shape[1]
            return make_pipeline(StandardScaler(), SVC(C=params["C"], gamma=gamma))
        network = MLPClassifier(
            [params["units"]] * params["layers"],
            params["activation"],
            alpha=params["l2"],
            batch_size=64,
            learning_rate_init=params["learning_rate"],
            max_iter=EPOCHS,
            random_state=self.seed,
        )
        return make_pipeline(StandardScaler(), network)

    def library_cv(self, params: dict[str, Any]) -> float:
        x, y, fold_of = self.rows
        train = fold_of != TEST
        folds = PredefinedSplit(fold_of[train])
        return cross_val_score(
            self.estimator(params), x[train], y[train], cv=folds, scoring="f1_macro"
        ).mean()

    def library_test(self, params: dict[str, Any]) -> float:
        x, y, fold_of = self.rows
        test = fold_of == TEST
        predicted = self.estimator(params).fit(x[~test], y[~test]).predict(x[test])
        return f1_score(y[test], predicted, average="macro")

    def our_test(self, params: dict[str, Any]) -> float:
        (x, y, fold_of), model = self.rows, create_model(MODELS[self.family])
        train, seed = np.flatnonzero(fold_of != TEST), derive_seed(derive_seed(self.seed, 0), "all")
        fitted = model.fit(Fold(x, y, train, train[:0], y.max() + 1, seed), model.complete(params))
        return f1_score(y[fold_of == TEST], fitted.scores(x[fold_of == TEST]).argmax(axis=1), average="macro")

    def tpe(self) -> dict[str, Any]:
        def suggest(trial: optuna.Trial, name: str, domain: Any) -> Any:
            if isinstance(domain, Choice):
                return trial.suggest_categorical(name, domain.values)
            draw = trial.suggest_int if isinstance(domain, Int) else trial.suggest_float
            return draw(name, domain.low, domain.high, log=domain.log)

        def objective(trial: optuna.Trial) -> float:
            params = {name: suggest(trial, name, domain) for name, domain in SPACES[self.family].items()}
            trace.note(score := self.library_cv(params), params)
            return score

        self.library_cv({name: domain.levels(1)[0] for name, domain in SPACES[self.family].items()})  # warm
        trace = Trace(time.process_time, [], import_seconds("optuna"))
        sampler = optuna.samplers.TPESampler(seed=self.seed)
        optuna.create_study(direction="maximize", sampler=sampler).optimize(objective, TRIALS)
        return trace.result(self.library_test)

    def flaml(self, rival: Run) -> dict[str, Any]:
        from flaml import tune
        from flaml.tune.searcher import BlendSearch

        def converted(domain: Any) -> Any:
            if isinstance(domain, Choice):
                return tune.choice(list(domain.values))
            if isinstance(domain, Int):
                return (tune.lograndint if domain.log else tune.randint)(domain.low, domain.high + 1)
            return tune.loguniform(domain.low, domain.high)

        # FLAML's own import is mostly scikit-learn and LightGBM, so it pays only for the Optuna inside it.
        trace = Trace(time.process_time, [rival], import_seconds("optuna"))
        searcher = BlendSearch(
            "score",
            "max",
            {name: converted(domain) for name, domain in SPACES[self.family].items()},
            FLAML_LOW_COST[self.family],
            cost_attr="cpu",
            seed=self.seed,
        )
        asked = 0
        while not trace.over and trace.clock() - trace.began < rival["seconds"]:
            asked += 1
            if (params := searcher.suggest(str(asked))) is not None:
                began = time.process_time()
                trace.note(score := self.library_cv(params), params)
                result = {"score": score, "cpu": time.process_time() - began, "config": params}
                result |= {f"config/{name}": value for name, value in params.items()}
                searcher.on_trial_complete(str(asked), result)
        return trace.result(self.library_test)

    def ours(self, searcher: str, budget: int, rivals: Sequence[Run] = ()) -> Run:
        """A real study on Ray, timed from its first `ask`. A stopped trial is never told as the best."""
        ask, tell, asked, traces = Search.ask, Search.tell, [], []
        imports = import_seconds("optuna")

        def asking(search: Search) -> list[dict[str, Any]]:
            if not traces:
                traces.append(Trace(cluster_clock(), rivals, imports))
            asked[:] = [] if traces[0].over else ask(search)
            return list(asked)

        def telling(search: Search, scores: list[float]) -> None:
            tell(search, scores)
            traces[0].note(np.nanmax(scores), asked[np.nanargmax(scores)])

        with tempfile.TemporaryDirectory() as out, mock.patch.multiple(Search, ask=asking, tell=telling):
            study = self.study(searcher, budget, out)
            with study.folder.writing():
                conduct(
                    study.plan, study.folder, study.venue, make_console(quiet=True), recipe=None, keep=None
                )
        return traces[0].result(self.our_test)
