"""Each fault ends with the trials of an undisturbed study."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import ray
from pandas.testing import assert_frame_equal

from pavesearch import Arm, Choice, Stage, Study, StudyError, turns
from pavesearch.cluster.shares import SHARES_NAME
from pavesearch.cluster.store import STORE_NAME
from pavesearch.records.folder import StudyFolder
from tests.support import (
    PROBE,
    Probe,
    blobs,
    journalled,
    read_fits,
    read_trials,
    run_cli,
    start_cli,
    wait_until,
)

TRIALS = 60


class Subject:
    """One study, run again and again into different folders."""

    def __init__(self, folder):
        self.table, self.log = folder / "table.csv", folder / "fits"
        blobs().to_csv(self.table, index=False)
        self.settings = {"models": f"{PROBE}:log={self.log},sleep=0.12", "searchers": "ssa,woa,random"}
        self.settings |= {"budget": TRIALS // 3, "repeats": 1, "folds": 2}
        self.expected = read_trials(self.run(folder / "undisturbed"))

    def run(self, out, **venue):
        return Study(self.table, **self.settings, **venue, out=out).run(quiet=True).path

    def command(self, out, address):
        flags = [f"--{name}={value}" for name, value in self.settings.items()]
        return ["run", self.table, *flags, "--out", out, "--address", address]

    def check(self, out):
        assert_frame_equal(read_trials(out), self.expected, check_exact=True)


@pytest.fixture(scope="module")
def subject(lab, tmp_path_factory):
    return Subject(tmp_path_factory.mktemp("subject"))


def kill_worker(lab, subject):
    os.kill(int(read_fits(subject.log)["pid"].iloc[-1]), signal.SIGKILL)


def replace_node(lab, subject):
    lab.cluster.remove_node(lab.nodes.pop(), allow_graceful=False)
    lab.nodes.append(lab.add_node())


def kill_store(lab, subject):
    # A worker that has the matrix mapped would never notice, so one must start afresh.
    ray.kill(ray.get_actor(STORE_NAME))
    kill_worker(lab, subject)


def kill_shares(lab, subject):
    ray.kill(ray.get_actor(SHARES_NAME))


@pytest.mark.parametrize(
    ("engine", "faults"),
    [
        ("batch", [kill_worker]),
        ("batch", [kill_store]),
        ("batch", [kill_shares]),
        ("batch", [replace_node]),
        ("tune", [kill_shares, kill_store, replace_node]),
    ],
    ids=["worker", "store", "shares", "node", "all under tune"],
)
def test_a_study_rides_out_a_fault(lab, subject, tmp_path, engine, faults):
    with ThreadPoolExecutor() as pool:
        study = pool.submit(subject.run, tmp_path, engine=engine)
        wait_until(lambda: journalled(tmp_path) >= 8 or study.done())
        for fault in faults:
            assert journalled(tmp_path) < TRIALS
            fault(lab, subject)
        subject.check(study.result())


@pytest.mark.parametrize("engine", ["batch", "tune"])
@pytest.mark.parametrize(("fault", "cause"), [("hang", "time limit"), ("crash", "process died")])
def test_a_trial_that_hangs_or_crashes_fails_alone(lab, tmp_path, engine, fault, cause):
    stage = Stage(f"{PROBE}:fault={fault},fault_above=5", "grid", space={"stretch": Choice([1, 9, 2, 3])})
    settings = {"repeats": 1, "folds": 2, "engine": engine, "trial_limit": 3 if fault == "hang" else 600}
    trials = Study(blobs(), arms=[Arm("a", [stage])], **settings, out=tmp_path).run(quiet=True).trials
    failed = trials[trials["status"] == "failed"]
    assert [json.loads(params)["stretch"] for params in failed["params"]] == [9]
    assert cause in failed["error"].item()


class Companion(Probe):
    """Finds no memory while another fit is under way in its process, if its `stretch` is 2."""

    gpus, engine, lanes = 0.5, "tune", 4

    def fit(self, fold, params):
        if turns.taking_turns():
            turns.give_way(lambda: time.sleep(0.3))
            if params["stretch"] == 2:
                raise MemoryError("crowded out")
        elif params["stretch"] != 2 and params["fault"] is None and len(fold.valid):
            raise LookupError("it had no company")
        return super().fit(fold, params)


@pytest.mark.parametrize(("fault", "statuses"), [(None, "ok ok ok ok"), ("crash", "ok failed ok ok")])
def test_trials_that_share_a_process_still_fail_alone(lab, tmp_path, fault, statuses):
    node = lab.add_node(num_gpus=1, num_cpus=1)  # Ray only keeps books, so no card is needed
    stage = Stage(Companion(fault=fault, fault_above=5), "grid", space={"stretch": Choice([1, 9, 2, 3])})
    try:
        result = Study(blobs(), arms=[Arm("a", [stage])], repeats=1, folds=2, out=tmp_path).run(quiet=True)
    finally:
        lab.cluster.remove_node(node)
    assert " ".join(result.trials["status"]) == statuses


def test_a_full_disk_stops_the_study_and_it_resumes(lab, subject, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path], check=False).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        with ThreadPoolExecutor() as pool:
            study = pool.submit(subject.run, tmp_path / "out")
            wait_until(lambda: journalled(tmp_path / "out") >= 4 or study.done())
            with pytest.raises(OSError, match="No space"):
                (tmp_path / "ballast").write_bytes(bytes(8 * 2**20))
            with pytest.raises(StudyError, match="is full"):
                study.result()
        (tmp_path / "ballast").unlink()
        subject.check(subject.run(tmp_path / "out"))
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_study_resumes_after_its_driver_is_stopped_or_killed_and_after_the_head_restarts(
    lab, subject, tmp_path
):
    def restart_cluster(_):
        lab.stop()
        lab.start()

    for stop in (subprocess.Popen.terminate, subprocess.Popen.kill, restart_cluster):
        # Ray ends a driver once its head has been gone this long; the default is a minute.
        patience = {**os.environ, "RAY_gcs_rpc_server_reconnect_timeout_s": "5"}
        driver, wanted = (
            start_cli(*subject.command(tmp_path, lab.address), "--cpus=1", env=patience),
            journalled(tmp_path) + 5,
        )
        wait_until(lambda: journalled(tmp_path) >= wanted)  # noqa: B023
        stop(driver)
        driver.communicate(timeout=120)
        assert driver.returncode != 0
        assert journalled(tmp_path) < TRIALS
    run_cli(*subject.command(tmp_path, lab.address))
    subject.check(tmp_path)
    assert StudyFolder(tmp_path).read_state().status == "finished"
