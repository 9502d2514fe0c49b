"""The command as a process: what it starts, and what is left when it is stopped."""

import ipaddress
import os
import signal
from contextlib import suppress

import psutil
import pytest
from pandas.testing import assert_frame_equal

from pavesearch.records.folder import StudyFolder
from tests.support import PROBE, blobs, journalled, read_trials, run_cli, start_cli, wait_until


@pytest.fixture
def command(tmp_path):
    blobs().to_csv(tmp_path / "table.csv", index=False)
    search = ["--searchers", "ssa,woa,aheo,optuna", "--budget", 16, "--repeats", 1, "--folds", 2]
    return ["run", tmp_path / "table.csv", "--models", f"{PROBE}:sleep=0.04", *search]


def alive(processes, named=""):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # it may end while it is being looked at
            running = process.is_running() and process.status() != psutil.STATUS_ZOMBIE
            found += [process] if running and named in " ".join(process.cmdline()) else []
    return found


def stop_midway(arguments, folder, trials, stop):
    process = start_cli(*arguments, "--out", folder, start_new_session=True)
    wait_until(lambda: journalled(folder) >= trials)
    children = psutil.Process(process.pid).children(recursive=True)
    stop(process.pid)
    _, err = process.communicate()
    assert len(children) > 3
    if process.returncode == -signal.SIGKILL:
        # Ray's agent spends a minute trying to report the death before it follows.
        for agent in alive(children, named="Agent"):
            with suppress(psutil.NoSuchProcess):
                agent.kill()
    wait_until(lambda: not alive(children), seconds=30)
    assert trials <= journalled(folder) < 64
    return process.returncode, err


def test_the_same_command_resumes_after_ctrl_c_and_after_kill_9(command, tmp_path):
    folder = tmp_path / "disturbed"
    status, err = stop_midway([*command, "--cpus", 1], folder, 8, lambda pid: os.killpg(pid, signal.SIGINT))
    assert (status, len(err.splitlines())) == (130, 1)
    assert StudyFolder(folder).read_state().status == "interrupted"
    assert len(read_trials(folder)) == journalled(folder)

    kept = (folder / "journal.jsonl").read_bytes()
    stop_midway(command, folder, journalled(folder) + 8, lambda pid: os.kill(pid, signal.SIGKILL))
    run_cli(*command, "--out", folder)
    run_cli(*command, "--out", tmp_path / "undisturbed")
    assert (folder / "journal.jsonl").read_bytes().startswith(kept)
    assert_frame_equal(read_trials(folder), read_trials(tmp_path / "undisturbed"), check_exact=True)


def test_ctrl_c_ends_a_tune_trial_that_would_go_on_for_minutes(command, tmp_path):
    slow = [*command, "--models", f"{PROBE}:fault=hang,log={tmp_path / 'fits'}", "--engine", "tune"]
    process = start_cli(*slow, "--out", tmp_path / "out", start_new_session=True)
    wait_until((tmp_path / "fits").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130
    wait_until(lambda: not alive(children), seconds=30)
    assert journalled(tmp_path / "out") == 0


def test_a_second_writer_is_refused(command, tmp_path):
    with StudyFolder(tmp_path / "out").writing():
        _, err = run_cli(*command, "--out", tmp_path / "out", status=2)
    assert "Another process is writing" in err


def test_the_embedded_cluster_is_private_by_its_own_settings(tmp_path):
    """Looks at what was started. A wrapper's variables are contradicted here, so they cannot be the cause."""
    from pavesearch.cluster.connect import connected

    contrary = {"RAY_USAGE_STATS_ENABLED": "1", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in contrary.items():
            patch.setenv(name, value)
        earlier = psutil.Process().children(recursive=True)
        with connected(None, cpus=1) as shared:
            import ray

            assert ray.get(ray.remote(lambda: True).remote())
            started = alive(set(psutil.Process().children(recursive=True)) - set(earlier))
            commands = " ".join(word for process in started for word in process.cmdline())
            (raylet,) = (process for process in started if process.name() == "raylet")
            settings = raylet.environ()
            sockets = [each for process in started for each in process.net_connections("inet")]
            addresses = {
                ipaddress.ip_address(end.ip) for each in sockets for end in (each.laddr, each.raddr) if end
            }
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == "1"
    assert not shared
    assert "gcs_server" in commands
    assert "dashboard.py" not in commands and "DashboardAgent" not in commands
    assert [settings[name] for name in contrary] == ["0", "0"]
    assert len(settings["RAY_AUTH_TOKEN"]) == 64
    assert addresses
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in addresses)
    wait_until(lambda: not alive(started), seconds=30)
