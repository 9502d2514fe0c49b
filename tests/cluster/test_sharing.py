import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ray
from hypothesis import given
from hypothesis import strategies as st

from pavesearch import Study
from pavesearch.cluster import store
from pavesearch.cluster.resources import Resources, node_kinds, require
from pavesearch.cluster.services import Service
from pavesearch.cluster.shares import Lease, divide, share_of
from pavesearch.cluster.status import read_status
from pavesearch.errors import InputError
from tests.dashboard.browsing import chromium, serving
from tests.support import PROBE, Probe, blobs, journalled, read_fits, run_cli, start_cli, wait_until


@given(st.integers(0, 40), st.lists(st.integers(0, 30), min_size=1, max_size=6))
def test_shares_are_max_min_fair(total, wanted):
    demands = dict(enumerate(wanted))
    shares = divide(total, demands, dict.fromkeys(demands, 1))
    assert sum(shares.values()) == min(total, sum(wanted))
    for user, demand in demands.items():
        assert shares[user] <= demand
        assert shares[user] == demand or shares[user] >= max(shares.values()) - 1


def lease(user, cpus, gpus=0.0, per_trial=0.0):
    return Lease(user, "study", Resources(cpus, gpus), Resources(), per_trial)


def test_users_share_equally_however_many_studies_they_start_and_gpus_apart():
    leases = {
        "a1": lease("a", 99),
        "a2": lease("a", 99),
        "b": lease("b", 99, 9, 0.25),
        "c": lease("c", 2, 9, 0.5),
    }
    total = Resources(18, 2)
    assert [share_of(name, leases, total).cpus for name in ("a1", "a2", "b")] == [4, 4, 8]
    assert [share_of(name, leases, total).gpus for name in "bc"] == [1, 1]
    assert share_of("a1", {"a1": lease("a", 1)}, total) == total


def test_a_gpu_is_refused_unless_the_autoscaler_could_launch_one(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InputError, match="0 GPU"):
        require(Resources(1, 0.5), node_kinds(shared=True))
    (tmp_path / "ray_bootstrap_config.yaml").write_text(
        "available_node_types: {gpu: {max_workers: 2, resources: {CPU: 4, GPU: 1}}}"
    )
    require(Resources(1, 0.5), node_kinds(shared=True))
    with pytest.raises(InputError, match="at most 4 CPU"):
        require(Resources(8, 0.5), node_kinds(shared=True))


def test_two_users_asking_at_once_build_once_and_map_the_same_matrix(lab):
    builds = []

    async def build():
        builds.append(1)
        await asyncio.sleep(0.5)
        return np.ones((50_000, 4))

    async def ask_twice():
        return await asyncio.gather(
            store.Store().matrix("wanted", build), store.Store().matrix("wanted", build)
        )

    first, second = asyncio.run(ask_twice())
    assert len(builds) == 1
    assert first.ref == second.ref
    assert not ray.get(first.ref).flags.writeable


def test_the_store_evicts_the_least_recently_used_and_readers_keep_theirs(lab):
    async def fill():
        client, held = store.Store(), {}
        for key in "abc":  # 20 MB each, of a budget of 50
            held[key] = await client.matrix(key, lambda: asyncio.sleep(0, np.ones(2_500_000)))
            await client.service.call("renew", ["a"], client.client)
        return await client.service.call("contents"), await held["b"].read()

    contents, evicted = asyncio.run(fill())
    assert set(contents) & set("abc") == {"a", "c"}
    assert evicted.sum() == 2_500_000


def test_a_store_of_another_protocol_is_left_alone(lab, tmp_path):
    class Older:
        def find(self):
            return "older"

    older = Service("store-0", Older)
    assert asyncio.run(older.call("find")) == "older"
    study = Study(blobs(), models=Probe(), searchers="none", repeats=1, out=tmp_path).run(quiet=True)
    assert len(study.results) == 1
    assert asyncio.run(older.call("find")) == "older"


def holdings():
    columns = ("CPUs held", "CPUs waiting", "CPUs share")
    return {study["User"]: tuple(study[column] for column in columns) for study in read_status(None).studies}


def shown_in_the_dashboard(address, root, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", address)
    with serving(root) as (url, _), chromium() as browser:
        page = browser.new_page()
        page.goto(f"{url}/cluster")
        return page.locator('table[data-name="shares"] tbody tr').inner_text(timeout=120_000).split()


def most_at_once(fits):
    return max(((fits["began"] <= moment) & (fits["ended"] > moment)).sum() for moment in fits["began"])


def cpus_asked_of_autoscaler():
    from ray.autoscaler.v2.sdk import get_cluster_resource_state
    from ray.experimental.internal_kv import _internal_kv_get, internal_kv_get_gcs_client

    constraints = get_cluster_resource_state(internal_kv_get_gcs_client()).cluster_resource_constraints
    second_generation = sum(request.count for each in constraints for request in each.resource_requests)
    return second_generation + (_internal_kv_get(b"autoscaler_resource_request") or b"").count(b"CPU")


@pytest.mark.parametrize("engine", ["batch", "tune"])
def test_a_newcomer_gets_half_and_a_dead_drivers_share_returns(lab, tmp_path, engine, monkeypatch):
    blobs().to_csv(tmp_path / "table.csv", index=False)
    flags = ["--searchers", "random", "--budget", 2000, "--repeats", 1, "--folds", 2, "--engine", engine]
    model = f"{PROBE}:sleep=0.2,log={tmp_path / 'a'}"
    first = start_cli(
        "run", "table.csv", "--models", model, *flags, "--address", lab.address, "--user", "a", cwd=tmp_path
    )
    try:
        wait_until(lambda: (tmp_path / "a").exists() and most_at_once(read_fits(tmp_path / "a")) == 4)
        wait_until(lambda: cpus_asked_of_autoscaler() > 8)
        model, settings = Probe(sleep=0.2, log=str(tmp_path / "b")), {"budget": 24, "repeats": 1, "folds": 2}
        second = Study(
            blobs(),
            models=model,
            searchers="random:population=24",
            **settings,
            user="b",
            out=tmp_path / "out",
        )
        with ThreadPoolExecutor() as pool:
            running = pool.submit(second.run, quiet=True)
            wait_until(
                lambda: (
                    {user: (held, share) for user, (held, _, share) in holdings().items()}
                    == {"a": (2, 2), "b": (2, 2)}
                )
            )
            assert holdings()["a"][1] > 0
            running.result()
        assert most_at_once(read_fits(tmp_path / "b")) == 2
        wait_until(lambda: holdings()["a"][0] >= 4)
        if engine == "batch":
            last_row = run_cli("status", "--address", lab.address)[0].splitlines()[-1]
            assert last_row.split()[:2] == ["a", "table"]
            assert shown_in_the_dashboard(lab.address, tmp_path, monkeypatch)[:2] == ["a", "table"]
    finally:
        first.kill()
        first.communicate()
    wait_until(lambda: not holdings(), seconds=30)


def test_one_small_run_spreads_over_folds_and_onto_a_node_that_joins(lab, tmp_path):
    model = Probe(sleep=0.4, log=str(tmp_path / "fits"))
    study = Study(
        blobs(), models=model, searchers="random:population=2", budget=40, repeats=1, out=tmp_path / "out"
    )
    with ThreadPoolExecutor() as pool:
        running = pool.submit(study.run, quiet=True)
        wait_until(lambda: journalled(tmp_path / "out") >= 2)
        lab.add_node()
        running.result()
    assert most_at_once(read_fits(tmp_path / "fits")) == 6
