"""clusters/lab.yaml, run for real. The tests share one cluster, and the last one takes it down."""

import csv
import shutil
from pathlib import Path

import pytest

from pavesearch.data.sample import write_sample
from tests.launcher.lab import LAUNCHER_FILE, Lab
from tests.launcher.machines import CHECKOUT, FULL, HOME, network, require, wait_until

pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("lab")]

SMALL = ("--budget", "4", "--repeats", "1", "--folds", "2", "--test-size", "0.3")
OWN_CODE = ("--features", "own_code.py:darkest_lines", "--models", "own_code.py:Ridge", "--searchers", "ssa")
QUICK_MODELS = {
    "sealed_cracks": "svm,forest,cnn:epochs=1",
    "deep_features": "resnet18:epochs=1,forest",
    "crack_patterns": "lightgbm,svm",
    "scattering": "mlp:epochs=5",
    "ridgelet": "ridgelet:trainer=aheo",
}
JOBS = "http://127.0.0.1:8265"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    require("sshd", "ssh", "rsync")
    with network(tmp_path_factory.mktemp("lab"), ["owner", "colleague", "head", "worker"]) as machines:
        lab = Lab(*machines)
        lab.prepare()
        lab.owner.run("ray", "up", "--yes", LAUNCHER_FILE)
        lab.owner.start("ray", "dashboard", LAUNCHER_FILE)

        write_sample(lab.owner.home / "upload/photos", photos=8)
        shutil.copy(Path(__file__).with_name("own_code.py"), lab.owner.home / "upload")
        lab.owner.run("ray", "rsync-up", LAUNCHER_FILE, f"{HOME}/upload/", "./")
        wait_until(lambda: lab.owner.listeners(8265), "the tunnel")
        yield lab


def submit(laptop, script, *arguments, status=0):
    return laptop.run(
        "ray", "submit", LAUNCHER_FILE, f"experiments/{script}.py", "--", *arguments, status=status
    )


def submit_job(lab, script, *arguments):
    command = ("python", f"{script}.py", f"{HOME}/photos", *arguments)
    lab.owner.run("ray", "job", "submit", "--address", JOBS, "--working-dir", "experiments", "--", *command)


def finished_trials(folder):
    trials = list(csv.DictReader((folder / "trials.csv").read_text().splitlines()))
    assert trials
    assert {trial["status"] for trial in trials} <= {"ok", "stopped"}
    return [(trial["arm"], trial["params"], trial["score"]) for trial in trials]


def test_a_colleague_submits_own_code_after_one_harmless_command(lab):
    head, token = lab.head_process(), (lab.head.home / ".ray/auth_token").read_text()
    assert "not found" in submit(lab.colleague, "crack_patterns", "photos", status=1)

    lab.colleague.run("python", "clusters/connect.py", LAUNCHER_FILE)
    submit(lab.colleague, "crack_patterns", "photos", *SMALL, *OWN_CODE, "--out", "'own code'")
    lab.colleague.run("ray", "rsync-down", LAUNCHER_FILE, "own code", HOME)

    assert len(finished_trials(lab.colleague.home / "own code")) == 4
    for trace in ("extracted-here", "fitted-here"):
        assert (lab.worker.disk / trace).exists()
    assert not (lab.head.disk / "fitted-here").exists()
    for path in ("photos", "own code", "own_code.py"):
        lab.head.run("test", "-e", f"{HOME}/{path}")
        lab.worker.run("test", "!", "-e", f"{HOME}/{path}")
    assert lab.head_process() == head
    assert (lab.head.home / ".ray/auth_token").read_text() == token


def test_a_script_runs_as_a_job_through_the_tunnel(lab):
    submit_job(lab, "sealed_cracks", *SMALL, "--models", "svm", "--out", f"{HOME}/job")
    assert len(finished_trials(lab.head.home / "job")) == 4


@pytest.mark.skipif(not FULL, reason="set PAVESEARCH_TEST_LAUNCHER=all")
@pytest.mark.parametrize("script", sorted(path.stem for path in CHECKOUT.glob("experiments/*.py")))
def test_every_experiment_gives_the_same_trials_by_both_routes(lab, script):
    flags = (*SMALL, "--models", QUICK_MODELS[script])
    submit(lab.owner, script, "photos", *flags, "--out", f"ssh/{script}")
    submit_job(lab, script, *flags, "--out", f"{HOME}/jobs/{script}")
    assert finished_trials(lab.head.home / "ssh" / script) == finished_trials(lab.head.home / "jobs" / script)


@pytest.mark.skipif(not FULL, reason="set PAVESEARCH_TEST_LAUNCHER=all")
def test_a_colleague_can_update_the_code_without_a_restart(lab):
    head, token = lab.head_process(), (lab.head.home / ".ray/auth_token").read_text()
    lab.colleague.run("python", "clusters/connect.py", LAUNCHER_FILE)
    lab.colleague.run("ray", "up", "--yes", "--no-restart", LAUNCHER_FILE)
    assert lab.head_process() == head
    assert (lab.head.home / ".ray/auth_token").read_text() == token


def test_the_token_is_required(lab):
    ask = "import requests, sys; print(requests.get(sys.argv[1], headers=dict([sys.argv[2:]])).status_code)"
    token = (lab.owner.home / ".ray/auth_token").read_text().strip()
    answers = {
        ("Accept", "*/*"): 401,
        ("Authorization", "Bearer 00"): 403,
        ("Authorization", f"Bearer {token}"): 200,
    }
    for header, expected in answers.items():
        assert int(lab.owner.run("python", "-c", ask, f"{JOBS}/api/jobs/", *header)) == expected
    assert lab.head.listeners(8265) == ["127.0.0.1:8265"]

    status = ("ray", "status", "--address", f"{lab.head.address}:6379")
    lab.owner.run(*status)
    assert "token" in lab.owner.run(*status, status=1, RAY_AUTH_TOKEN="00").lower()


def test_every_node_has_the_token_on_and_usage_reports_off(lab):
    wait_until(lambda: lab.worker.processes("raylet/raylet --"), "the worker")
    servers = [lab.head_process(), *lab.head.processes("dashboard/dashboard.py")]
    servers += [raylet for node in (lab.head, lab.worker) for raylet in node.processes("raylet/raylet --")]
    assert len(servers) >= 4
    expected = {
        "RAY_AUTH_MODE": "token",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
    }
    for server in servers:
        assert {name: server.environ().get(name) for name in expected} == expected


def test_after_ray_down_a_study_fails_and_starts_no_private_ray(lab):
    lab.owner.run("ray", "down", "--yes", LAUNCHER_FILE)
    lab.owner.run(*lab.ssh(lab.worker, "ray", "stop", "--force"))
    for node in (lab.head, lab.worker):
        wait_until(lambda node=node: not node.processes("/ray/"), f"Ray to end on {node.name}")

    study = ("pavesearch", "run", "photos", "--out", "late", *SMALL)
    assert "Cannot join the Ray cluster" in lab.owner.run(*lab.ssh(lab.head, *study), status=2)
    assert [machine.attempts_to_leave() for machine in lab.machines] == [0, 0, 0, 0]
