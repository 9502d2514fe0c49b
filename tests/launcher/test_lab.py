"""clusters/lab.yaml, run for real. The tests share one cluster, and run in order."""

import csv
import shutil
from pathlib import Path

import pytest

from pavesearch.data.sample import write_sample
from tests.launcher.lab import LAUNCHER_FILE, Lab
from tests.launcher.machines import HOME, network, only_in_full, require, wait_until
from tests.support import journalled

pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("lab")]

SMALL = ("--budget", "4", "--repeats", "1", "--folds", "2", "--test-size", "0.3")
OWN_CODE = ("--features", "own_code.py:darkest_lines", "--models", "own_code.py:Ridge", "--searchers", "ssa")
QUICK = {
    "sealed_cracks": "--models svm,forest",
    "deep_features": "--models resnet18:frozen=true,epochs=1,batch_size=16,forest --features pixels:size=32",
    "crack_patterns": "--models lightgbm,svm",
    "scattering": "--models mlp:epochs=5",
    "ridgelet": "--models ridgelet:trainer=aheo,population=10,generations=3",
}
JOBS = "http://127.0.0.1:8265"
JOB = ("ray", "job", "submit", "--address", JOBS, "--working-dir", "experiments")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    require("sshd", "ssh", "rsync")
    with network(tmp_path_factory.mktemp("lab"), ["owner", "colleague", "head", "worker"]) as machines:
        lab = Lab(*machines)
        lab.prepare()
        lab.owner.run("ray", "up", "--yes", LAUNCHER_FILE)
        lab.owner.start("ray", "dashboard", LAUNCHER_FILE)

        write_sample(lab.owner.home / "upload/photos", photos=6)
        shutil.copy(Path(__file__).with_name("own_code.py"), lab.owner.home / "upload")
        lab.owner.run("ray", "rsync-up", LAUNCHER_FILE, f"{HOME}/upload/", "./")
        wait_until(lambda: lab.owner.listeners(8265), "the tunnel")
        lab.wait_for_worker()
        yield lab


def submit(laptop, script, *arguments, status=0):
    return laptop.run(
        "ray", "submit", LAUNCHER_FILE, f"experiments/{script}.py", "--", *arguments, status=status
    )


def submit_job(lab, script, *arguments):
    command = ("python", f"{script}.py", f"{HOME}/photos", *arguments)
    lab.owner.run(*JOB, "--", *command)


def http_status(laptop, url, token=""):
    ask = (
        "import http.client, sys, urllib.parse; url, token = urllib.parse.urlsplit(sys.argv[1]), sys.argv[2];"
        "server = http.client.HTTPConnection(url.netloc);"
        "server.request('GET', url.path, headers={'Authorization': f'Bearer {token}'} if token else {});"
        "print(server.getresponse().status)"
    )
    return int(laptop.run("python", "-c", ask, url, token))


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


@only_in_full
@pytest.mark.parametrize("script", QUICK)
def test_every_experiment_gives_the_same_trials_by_both_routes(lab, script):
    flags = (*SMALL, *QUICK[script].split())
    submit(lab.owner, script, "photos", *flags, "--out", f"ssh/{script}")
    submit_job(lab, script, *flags, "--out", f"{HOME}/jobs/{script}")
    assert finished_trials(lab.head.home / "ssh" / script) == finished_trials(lab.head.home / "jobs" / script)


@only_in_full
def test_the_optimizer_comparison_is_the_same_by_both_routes(lab):
    flags = ("--budget", "100", "--repeats", "1", "--searchers", "aheo")
    submit(lab.owner, "optimizers", "by-ssh", *flags)
    lab.owner.run(*JOB, "--", "python", "optimizers.py", f"{HOME}/by-job", *flags)
    by_ssh, by_job = (
        [row["error"] for row in csv.DictReader((lab.head.home / folder / "cec2021/results.csv").open())]
        for folder in ("by-ssh", "by-job")
    )
    assert len(by_ssh) == 10
    assert by_ssh == by_job


@only_in_full
def test_a_stopped_job_resumes_to_the_trials_of_an_undisturbed_one(lab):
    flags = ("--models", "svm", "--searchers", "ssa:population=2", "--budget", "1500", "--repeats", "1")
    stopped, command = lab.head.home / "stopped", ("python", "sealed_cracks.py", f"{HOME}/photos", *flags)
    lab.owner.run(*JOB, "--submission-id", "long", "--no-wait", "--", *command, "--out", f"{HOME}/stopped")
    wait_until(lambda: journalled(stopped), "the first trial")
    lab.owner.run("ray", "job", "stop", "--address", JOBS, "long")
    assert journalled(stopped) < 1500
    for out in ("stopped", "undisturbed"):
        submit_job(lab, "sealed_cracks", *flags, "--out", f"{HOME}/{out}")
    assert finished_trials(stopped) == finished_trials(lab.head.home / "undisturbed")


@only_in_full
def test_a_study_under_tmux_outlives_its_connection(lab):
    require("tmux")
    study = ("experiments/crack_patterns.py", "--", "photos", *SMALL, *OWN_CODE, "--out", "detached")
    (lab.worker.disk / "fitted-here").unlink(missing_ok=True)
    lab.owner.run("ray", "submit", "--tmux", LAUNCHER_FILE, *study)
    assert not (lab.head.home / "detached/report.html").exists()

    wait_until((lab.head.home / "detached/report.html").exists, "the study")
    assert (lab.worker.disk / "fitted-here").exists()


@only_in_full
def test_the_dashboard_is_reached_through_a_tunnel_only(lab):
    lab.owner.start("ray", "exec", LAUNCHER_FILE, "--port-forward", "8501", "pavesearch dashboard .")
    assert wait_until(lambda: lab.head.listeners(8501), "the dashboard") == ["127.0.0.1:8501"]
    assert http_status(lab.owner, "http://127.0.0.1:8501") == 200


@only_in_full
def test_a_colleague_can_update_the_code_without_a_restart(lab):
    head, token = lab.head_process(), (lab.head.home / ".ray/auth_token").read_text()
    lab.colleague.run("python", "clusters/connect.py", LAUNCHER_FILE)
    lab.colleague.run("ray", "up", "--yes", "--no-restart", LAUNCHER_FILE)
    assert lab.head_process() == head
    assert (lab.head.home / ".ray/auth_token").read_text() == token


def test_the_token_is_required(lab):
    token = (lab.owner.home / ".ray/auth_token").read_text().strip()
    answers = [http_status(lab.owner, f"{JOBS}/api/jobs/", offered) for offered in ("", "00", token)]
    assert answers == [401, 403, 200]
    assert lab.head.listeners(8265) == ["127.0.0.1:8265"]

    status = ("ray", "status", "--address", f"{lab.head.address}:6379")
    lab.owner.run(*status)
    assert "token" in lab.owner.run(*status, status=1, RAY_AUTH_TOKEN="00").lower()


def test_every_node_has_the_token_on_and_usage_reports_off(lab):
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


@only_in_full
def test_the_worker_returns_when_the_cluster_is_started_again(lab):
    lab.owner.run("ray", "up", "--yes", LAUNCHER_FILE)
    lab.wait_for_worker()
    submit(lab.owner, "crack_patterns", "photos", *SMALL, *OWN_CODE, "--out", "again")
    assert len(finished_trials(lab.head.home / "again")) == 4
