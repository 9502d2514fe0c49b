import math
import random
import shutil
import time
from collections import Counter

import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from pavesearch.cluster.connect import connected
from pavesearch.errors import InputError
from pavesearch.search import Float, Search
from pavesearch.tune import AHEOSearch, SSASearch, WOASearch

SEARCHERS = [SSASearch, WOASearch, AHEOSearch]
LINE = {"x": tune.uniform(-1, 1)}


@pytest.fixture(scope="module")
def cluster():
    with connected("local", cpus=4):
        yield


@pytest.fixture
def fit(cluster, tmp_path):
    def run(trainable, searcher, space=LINE, callbacks=None, **settings):
        return tune.Tuner(
            trainable,
            param_space=space,
            tune_config=tune.TuneConfig(search_alg=searcher, metric="value", reuse_actors=True, **settings),
            run_config=tune.RunConfig("test", str(tmp_path), verbose=0, callbacks=callbacks),
        ).fit()

    return run


def expected(spec, budget, score):
    """The points that the optimizer visits on its own, with seed 0."""
    search, points = Search(spec, {"x": Float(-1, 1)}, budget=budget, seed=0), []
    while candidates := search.ask():
        points += [params["x"] for params in candidates]
        search.tell([score(params["x"]) for params in candidates])
    return points


def visited(results):
    return sorted(result.config["x"] for result in results)


def prepared(searcher, space=LINE, mode="max", num_samples=16, **spec):
    searcher.set_search_properties("value", mode, space, num_samples=num_samples, **spec)
    return searcher


def drive(searcher, result, generations=math.inf, returned=False):
    """Play Tune's part, completing each generation in a shuffled order. Returns the configs suggested."""
    configs, shuffler = [], random.Random(0)
    while generations:
        running = {}
        while (config := searcher.suggest(str(len(configs)))) not in (None, Searcher.FINISHED):
            running[str(len(configs))] = config
            configs.append(config)
        if not running:
            break
        for trial_id in shuffler.sample(sorted(running), len(running)):
            if returned:
                searcher.on_trial_result(trial_id, result(running[trial_id]))
            searcher.on_trial_complete(trial_id=trial_id, result=result(running[trial_id]))
            searcher.on_trial_complete(trial_id=trial_id, error=True)
        generations -= 1
    return configs


def closeness(x):
    return -abs(x - 0.4)


def test_trials_run_in_parallel_with_no_extra_setting(fit, tmp_path):
    def meet(config):
        (tmp_path / f"arrived{config['x']}").touch()
        deadline = time.time() + 100
        while (present := len(list(tmp_path.glob("arrived*")))) < 4 and time.time() < deadline:
            time.sleep(0.05)
        return {"value": present}

    results = fit(meet, SSASearch(population=4, seed=0), mode="max", num_samples=4)
    assert [result.metrics["value"] for result in results] == [4] * 4


def test_crashed_and_nan_trials_count_as_failures_under_a_concurrency_limit(fit):
    first = expected("woa:population=4", 12, closeness)[:4]
    crashing, nan = sorted(first, key=closeness)[-2:]

    def train(config):
        if config["x"] == crashing:
            raise RuntimeError("out of memory")
        return {"value": math.nan if config["x"] == nan else abs(config["x"] - 0.4)}

    results = fit(train, WOASearch(population=4, seed=0), mode="min", num_samples=12, max_concurrent_trials=1)
    points = expected("woa:population=4", 12, lambda x: math.nan if x in (crashing, nan) else closeness(x))
    assert visited(results) == sorted(points) and results.num_errors == 1


def test_nested_domains_and_objects_reach_the_trial(fit):
    def train(config):
        units, dropout = config["net"]["layers"]
        assert type(units) is int and units in (8, 16, 24) and dropout == 0.5
        assert config["net"]["activation"](0) == 0 and config["net"]["name"] == "small"
        assert 1e-4 <= config["rate"] <= 0.1 and config["unit"] == {1}
        return {"value": units}

    net = {
        "layers": [tune.qrandint(8, 24, 8), 0.5],
        "activation": tune.choice([math.tanh, abs]),
        "name": "small",
    }
    space = {"net": net, "rate": tune.loguniform(1e-4, 0.1), "unit": {1}}
    results = fit(train, AHEOSearch(2, budget=7), space, mode="max", num_samples=-1, max_concurrent_trials=1)
    assert len(results) == 7 and results.num_errors == 0


def test_a_trial_that_asha_stopped_ranks_below_finished_ones(fit):
    def train(config):
        for epoch in range(4):  # every trial gets worse, so a stopped one has the best last value
            tune.report({"value": -abs(config["x"] - 0.4) - 10 * epoch})

    scheduler = ASHAScheduler(max_t=4, grace_period=1, reduction_factor=2)
    searcher = SSASearch(population=5, seed=0)
    results = fit(train, searcher, mode="max", num_samples=10, scheduler=scheduler, max_concurrent_trials=1)
    ends = {result.config["x"]: result.metrics for result in results}
    assert len({ends[x]["training_iteration"] for x in expected("ssa:population=5", 10, closeness)[:5]}) > 1
    points = expected(
        "ssa:population=5", 10, lambda x: closeness(x) + 10 * ends.get(x, {}).get("training_iteration", 0)
    )
    assert visited(results) == sorted(points)
    assert visited(results) != sorted(
        expected("ssa:population=5", 10, lambda x: ends.get(x, {}).get("value", 0))
    )


@pytest.mark.parametrize("stale", [None, "search_gen_state"])
def test_restore_continues_the_same_search(fit, tmp_path, monkeypatch, stale):
    def train(config):
        return {"value": -abs(config["x"] - 0.4)}

    class Interrupt(tune.Callback):
        """Copies the experiment's last snapshot in mid-generation, as a killed driver would leave it."""

        def on_step_begin(self, iteration, trials, **info):
            finished = sum(trial.status == "TERMINATED" for trial in trials)
            if finished in (5, 6):
                staging = trials[0].storage.experiment_driver_staging_path
                shutil.copytree(staging, tmp_path / f"after{finished}", dirs_exist_ok=True)

    monkeypatch.setenv("TUNE_GLOBAL_CHECKPOINT_S", "0")
    fit(
        train,
        WOASearch(4, seed=0),
        callbacks=[Interrupt()],
        mode="max",
        num_samples=12,
        max_concurrent_trials=1,
    )
    for pattern in ("experiment_state", "search_gen_state"):
        (file,) = (tmp_path / ("after5" if pattern == stale else "after6")).glob(f"{pattern}*")
        shutil.copy(file, tmp_path / "test")
    interrupted = tune.Tuner.restore(str(tmp_path / "test"), train).get_results()
    finished = {result.metrics["trial_id"] for result in interrupted if "value" in result.metrics}
    results = tune.Tuner.restore(str(tmp_path / "test"), train).fit()
    assert 6 <= len(finished) < 8 and finished < {result.metrics["trial_id"] for result in results}
    counts, points = Counter(visited(results)), Counter(expected("woa:population=4", 12, closeness))
    assert counts == points if stale is None else set(counts) == set(points)


@pytest.mark.parametrize("kind", SEARCHERS)
@pytest.mark.parametrize(("mode", "sign"), [("max", 1), ("min", -1)])
def test_the_seed_decides_whatever_the_order_of_completion(kind, mode, sign):
    searcher = prepared(kind(4, seed=0), mode=mode, num_samples=23)
    configs = drive(searcher, lambda config: {"value": sign * closeness(config["x"])})
    assert [config["x"] for config in configs] == expected(f"{kind.optimizer}:population=4", 23, closeness)


@pytest.mark.parametrize("case", ["returned", "reached its goal", "steps ignored"])
def test_a_short_trial_that_no_scheduler_stopped_keeps_its_score(case):
    def result(config):
        return {
            "value": closeness(config["x"]),
            "training_iteration": 1 - 50 * closeness(config["x"]),
            "goal": 1,
        }

    searcher = SSASearch(4, seed=0, time_attr=None if case == "steps ignored" else "training_iteration")
    prepared(searcher, stop={"goal": 1 if case == "reached its goal" else 2})
    configs = drive(searcher, result, returned=case == "returned")
    assert [config["x"] for config in configs] == expected("ssa:population=4", 16, closeness)


def test_a_saved_searcher_goes_on_where_it_was(tmp_path):
    def result(config):
        return {"value": closeness(config["x"])}

    first, second = prepared(AHEOSearch(4, seed=0)), AHEOSearch()
    configs = drive(first, result, generations=2)
    first.save(tmp_path / "state")
    second.restore(tmp_path / "state")
    assert [config["x"] for config in configs + drive(second, result)] == expected(
        "aheo:population=4", 16, closeness
    )


@pytest.mark.parametrize(
    "domain",
    [
        tune.randint(2, 5),
        tune.qrandint(2, 5, 1),
        tune.qrandint(3, 12, 4),
        tune.lograndint(1, 5),
        tune.qlograndint(2, 8, 2),
        tune.quniform(-0.5, 0.5, 0.25),
        tune.qloguniform(0.25, 1, 0.25),
        tune.choice([1, "a", None, 1]),
    ],
)
def test_a_finite_domain_takes_the_values_that_tune_samples(domain):
    configs = drive(
        prepared(SSASearch(200, seed=0), {"p": domain, **LINE}, num_samples=200), lambda config: None
    )
    assert {config["p"] for config in configs} == {domain.sample(random_state=seed) for seed in range(200)}


def test_normal_domains_keep_their_mean_and_step():
    searcher = prepared(SSASearch(400, seed=0), {"p": tune.qrandn(10, 2, 0.5)}, num_samples=400)
    values = [config["p"] for config in drive(searcher, lambda config: None)]
    assert sum(values) / 400 == pytest.approx(10, abs=0.3) and all(value % 0.5 == 0 for value in values)


@pytest.mark.parametrize(
    ("space", "settings", "cause"),
    [
        ({"a": {"b": tune.grid_search([1, 2])}}, {}, "a/b: grid_search"),
        ({"a": tune.sample_from(lambda _: 1)}, {}, "sample_from"),
        ({"a": tune.choice([{"b": tune.uniform(0, 1)}])}, {}, "inside tune.choice"),
        ({"a": 1}, {}, "nothing to search"),
        (LINE, {"num_samples": -1}, "horizon"),
        (LINE, {"mode": None}, "mode"),
    ],
)
def test_what_cannot_be_searched_is_refused_before_any_trial(fit, space, settings, cause):
    with pytest.raises(InputError, match=cause):
        fit(lambda config: {"value": 0}, SSASearch(), space, **{"mode": "max", "num_samples": 8, **settings})


def test_bad_settings_are_refused_on_construction():
    for settings in ({"population": 1}, {"population": 2.5}, {"budget": 0}, {"jump": 0.5}):
        with pytest.raises(InputError):
            SSASearch(**settings)
