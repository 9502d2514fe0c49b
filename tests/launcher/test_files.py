"""What can be checked of clusters/ without starting anything."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from tests.launcher.machines import CHECKOUT, SYSTEM_PATH

CLUSTERS = CHECKOUT / "clusters"


def read(name):
    return yaml.safe_load((CLUSTERS / name).read_text())


def bash(script, home):
    variables = {"HOME": str(home), "PATH": SYSTEM_PATH}
    done = subprocess.run(["bash", "-c", script], env=variables, capture_output=True, text=True, check=True)
    return done.stdout


@pytest.fixture(params=sorted(path.name for path in CLUSTERS.glob("*.yaml")))
def launcher(request):
    return read(request.param)


def test_ray_accepts_the_file(launcher):
    validate_config(prepare_config(launcher))
    with pytest.raises(Exception, match="misspelt"):
        validate_config(prepare_config(launcher | {"misspelt": 1}))


def test_the_mounts_hold_all_that_an_install_needs(launcher):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    packages = project["tool"]["setuptools"]["package-dir"].values()
    needed = {"clusters", "pyproject.toml", project["project"]["readme"], *packages}
    assert launcher["file_mounts"] == {f"~/pavesearch-checkout/{path}": path for path in needed}


def test_the_head_starts_with_the_token_on_and_reports_off(launcher, tmp_path):
    assert launcher["auth_mode"] == "token"
    start = launcher["head_start_ray_commands"][-1].replace("ray start", "show")
    as_ray_up_runs_it = f"source {CLUSTERS}/environment.sh; export RAY_USAGE_STATS_ENABLED=1; {start}"
    shown = set(bash(f'show() {{ env; echo "$@"; }}; {as_ray_up_runs_it}', tmp_path).split())
    assert shown >= {
        "RAY_AUTH_MODE=token",
        "RAY_USAGE_STATS_ENABLED=0",
        "RAY_USAGE_STATS_REPORT_URL=disabled",
        "--dashboard-host=127.0.0.1",
    }


def test_aws_is_set_up_as_the_lab_is():
    """The lab's file is the one that the tests run."""
    aws, lab = read("aws.yaml"), read("lab.yaml")
    for key in (
        "cluster_synced_files",
        "head_setup_commands",
        "worker_setup_commands",
        "worker_start_ray_commands",
    ):
        assert aws[key] == lab[key]
    assert set(lab["setup_commands"]) <= set(aws["setup_commands"])


def test_aws_scales_cpu_and_gpu_workers_from_zero():
    workers = [
        kind
        for kind in prepare_config(read("aws.yaml"))["available_node_types"].values()
        if kind["max_workers"]
    ]
    assert {(kind["min_workers"], "GPU" in kind["resources"]) for kind in workers} == {(0, False), (0, True)}


def test_no_file_holds_a_secret():
    secret = re.compile(
        r"PRIVATE KEY|AKIA[A-Z0-9]{16}|aws_credentials|[0-9a-f]{32}|RAY_AUTH_TOKEN[=:] ?[\"']?\w"
    )
    assert [path.name for path in CLUSTERS.glob("*.*") if secret.search(path.read_text())] == []


@pytest.mark.skipif(sys.platform != "linux", reason="nodes run Linux")
@pytest.mark.parametrize("flags", ["", "-i"], ids=["ssh command", "login"])
def test_every_shell_on_a_node_joins_the_cluster(flags, tmp_path):
    own_lines = "case $- in *i*) ;; *) return ;; esac\nPATH=/conda/bin:$PATH\n"
    (tmp_path / ".bashrc").write_text(own_lines)
    bash(f"bash {CLUSTERS}/set_up_shell.sh; bash {CLUSTERS}/set_up_shell.sh", tmp_path)

    assert (tmp_path / ".bashrc").read_text().splitlines()[1:-1] == own_lines.splitlines()
    shown = bash(
        f"setsid -w bash --norc {flags} -c 'source ~/.bashrc; echo $RAY_ADDRESS ${{PATH%%:*}}'", tmp_path
    )
    assert shown == f"auto {CHECKOUT}/.venv-cluster/bin\n"


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("aws.yaml", "for a cloud"),
        ("lab.yaml", ".ssh/pavesearch_lab"),
        ("slurm.sh", "not a complete launcher"),
    ],
)
def test_connect_says_what_is_wrong(file, message, tmp_path):
    variables = {**os.environ, "HOME": str(tmp_path), "RAY_TMPDIR": str(tmp_path)}
    command = [sys.executable, CLUSTERS / "connect.py", CLUSTERS / file]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert not list(tmp_path.rglob("*.state"))


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_shellcheck_finds_nothing():
    subprocess.run(["shellcheck", "--external-sources", *CLUSTERS.glob("*.sh")], cwd=CHECKOUT, check=True)
