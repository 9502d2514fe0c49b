"""The driver and the fair share under load, on logical CPUs of this machine. Trials sleep or do nothing.

python experiments/benchmarks/cluster.py slots|dispatch|fairness [--without-peer]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from pavesearch import Arm, Float, Stage, Study
from pavesearch.cluster.connect import connected, private_settings
from pavesearch.models import Fitted, Model, Validation

TABLE = pd.DataFrame({"x": np.random.default_rng(0).normal(size=40), "label": ["a", "b"] * 20})


class Guess(Fitted):
    def scores(self, x):
        return np.full((len(x), 2), 0.5)


class Sleeper(Model):
    """A trial is one fit, of `shortest` to `longest` seconds, spread evenly whatever the searcher does."""

    name, single_split = "sleeper", True
    defaults = {"a": 0.0, "b": 0.0, "shortest": 0.0, "longest": 0.0, "log": None}
    domains = {"a": Float(0, 1), "b": Float(0, 1)}

    def validate(self, prepared, params):
        if params["longest"]:
            sleep(params, prepared.seed)
        return Validation(prepared.y[prepared.valid] ^ int(params["a"] < 0.5))

    def fit(self, fold, params):
        return Guess()


def sleep(params, seed=0):
    began = time.time()
    draw = np.random.default_rng([seed, int(params["a"] * 1e12), int(params["b"] * 1e12)])
    time.sleep(draw.uniform(params["shortest"], params["longest"]))
    if params["log"]:
        with Path(params["log"]).open("a") as log:
            log.write(f"{began},{time.time()}\n")


def study(out, searcher="ssa", *, budget, repeats=1, user=None, **fixed):
    arms = [Arm("sleeper", [Stage(Sleeper(**fixed), searcher)])]
    return Study(TABLE, arms=arms, budget=budget, repeats=repeats, user=user, out=out).run(quiet=True)


def stock_tune(storage, trials, slots, **fixed):
    from ray import tune

    class Trainable(tune.Trainable):
        def step(self):
            sleep(self.config)
            return {"done": True}

        def reset_config(self, new_config):
            return True

    os.environ.update(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", TUNE_GLOBAL_CHECKPOINT_S="100000")
    no_checkpoint = tune.CheckpointConfig(checkpoint_at_end=False)
    results = tune.Tuner(
        Trainable,
        param_space={"a": tune.uniform(0, 1), "b": tune.uniform(0, 1), **fixed},
        tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True, max_concurrent_trials=2 * slots),
        run_config=tune.RunConfig(storage_path=str(storage), verbose=0, checkpoint_config=no_checkpoint),
    ).fit()
    assert results.num_errors == 0


@contextmanager
def nodes(count, cpus):
    with private_settings():
        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster(shutdown_at_exit=False)
        for _ in range(count):
            cluster.add_node(num_cpus=cpus, object_store_memory=100 * 2**20, resources={"TPU": 0})
        try:
            with connected(cluster.address):
                yield cluster.address
        finally:
            ray.shutdown()
            cluster.shutdown()


def busy_share(log, slots):
    """From the moment that every slot has started, to the end of the last trial."""
    began, ended = np.loadtxt(log, delimiter=",").T
    at_once = np.arange(len(began)) + 1 - np.searchsorted(np.sort(ended), np.sort(began), side="right")
    warm = np.sort(began)[np.argmax(at_once >= min(slots, at_once.max()))]
    return (np.maximum(ended, warm) - np.maximum(began, warm)).sum() / (slots * (ended.max() - warm))


def slots(folder, peer):
    sleeps = {"shortest": 0.2, "longest": 2}
    with nodes(4, 16):
        study(folder / "warm", "random:population=64", budget=64, repeats=4, shortest=4, longest=5)
        study(folder / "ours", "ssa:population=8", budget=80, repeats=80, **sleeps, log=str(folder / "a"))
        print(f"Slots busy, 80 runs of 10 generations of 8: pavesearch {busy_share(folder / 'a', 64):.1%}")
        if peer:
            stock_tune(folder, 6400, 64, **sleeps, log=str(folder / "b"))
            print(f"  Ray Tune, 6,400 independent trials: {busy_share(folder / 'b', 64):.1%}")


def measure(out, trials):
    """In a driver of its own: trials per second and peak memory until the last run is stored, then in all."""
    samples = []

    def watch():
        while True:
            samples.append((time.time(), psutil.Process().memory_info().rss / 2**20))
            time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    with connected("local"):
        study(out / "warm", "ssa:population=50", budget=1000, repeats=2)
        began = time.time()
        results = study(out / "timed", "ssa:population=50", budget=1000, repeats=trials // 1000).results
    ended = max(path.stat().st_mtime for path in (out / "timed/runs").iterdir())
    assert results["evaluations"].sum() == trials
    searching, whole = max(rss for moment, rss in samples if moment < ended), max(rss for _, rss in samples)
    print(
        f"{trials:,} trials: {results['distinct'].sum() / (ended - began):,.0f} distinct ones a second; the "
        f"driver peaks at {searching:.0f} MiB while searching, {whole:.0f} MiB with the tables and the report"
    )


def dispatch(folder, peer):
    for trials in (10_000, 100_000):
        driver = multiprocessing.get_context("spawn").Process(
            target=measure, args=(folder / str(trials), trials)
        )
        driver.start()
        driver.join()


def fairness(folder, peer):
    def start(tool, user, trials):
        command = [sys.executable, __file__, "user", "--job", tool, user, str(trials), str(folder)]
        return subprocess.Popen(command, env={**os.environ, "RAY_ADDRESS": address})

    def seconds_of_b(tool, user):
        """From being connected to the end of its last trial; None if it has not ended in a minute."""
        process = start(tool, user, 20)
        try:
            process.wait(60)
        except subprocess.TimeoutExpired:
            process.kill()
            return None
        times = np.loadtxt(folder / f"{tool}-{user}.log", delimiter=",")
        return times.max() - float((folder / f"{tool}-{user}.began").read_text())

    for tool in ("pavesearch", "tune")[: 1 + peer]:
        with nodes(1, 4) as address:
            seconds_of_b(tool, "warm")
            alone, first = seconds_of_b(tool, "alone"), start(tool, "a", 500)
            while not (folder / f"{tool}-a.log").exists():
                time.sleep(0.1)
            time.sleep(3)
            beside = seconds_of_b(tool, "b")
            first.kill()
        outcome = f"{beside:.1f} s, {beside / alone:.2f}x" if beside else "not done after 60 s"
        print(f"{tool}: 20 one-second trials on 4 CPUs take {alone:.1f} s alone; behind 500: {outcome}")


def be_user(tool, user, trials, folder):
    fixed = {"shortest": 1, "longest": 1, "log": f"{folder}/{tool}-{user}.log"}
    with connected(None):
        Path(folder, f"{tool}-{user}.began").write_text(str(time.time()))
        if tool == "tune":
            stock_tune(folder, int(trials), 4, **fixed)
        else:
            study(Path(folder, user), f"random:population={trials}", budget=int(trials), user=user, **fixed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["slots", "dispatch", "fairness", "user"])
    parser.add_argument("--without-peer", action="store_true")
    parser.add_argument("--job", nargs=4, help="for `user`, which `fairness` starts")
    args = parser.parse_args()
    if args.what == "user":
        be_user(*args.job)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[args.what](Path(scratch), not args.without_peer)
