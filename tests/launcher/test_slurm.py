"""clusters/slurm.sh under a real Slurm, on two test machines."""

import shutil
import sys

import pytest

from pavesearch.data.sample import write_sample
from tests.launcher.machines import (
    ASSERT_NO_ROUTE_LOOK_UP,
    CHECKOUT,
    HOME,
    network,
    only_in_full,
    require,
    wait_until,
)

pytestmark = [pytest.mark.timeout(900), only_in_full]

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=first
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SlurmdSpoolDir=/tmp/spool
StateSaveLocation=/tmp/state
NodeName=first,second CPUs=2 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES
"""
PROBE = """\
import os, sys, psutil, ray
from pavesearch.cli import main

ray.init()
print("nodes:", *sorted(node["NodeManagerHostname"] for node in ray.nodes()))
(head,) = [p.environ() for p in psutil.process_iter() if p.name() == "gcs_server"]
print("head:", head["RAY_AUTH_MODE"], head["RAY_USAGE_STATS_ENABLED"], head["RAY_USAGE_STATS_REPORT_URL"])
print("launcher file:", os.path.exists(head["HOME"] + "/ray_bootstrap_config.yaml"))
ray.shutdown()
main(["run", *sys.argv[1:]])
"""


def test_a_job_runs_a_study_on_all_its_nodes_and_leaves_nothing_running(tmp_path):
    require("sbatch", "slurmctld", "slurmd")
    with network(tmp_path, ["first", "second"]) as nodes:
        first = nodes[0]
        for node in nodes:
            shutil.copytree(CHECKOUT / "clusters", node.home / "clusters")
            (node.home / ".venv-cluster").symlink_to(sys.prefix)
            (node.disk / "slurm.conf").write_text(SLURM_CONF)
            node.variables["SLURM_CONF"] = "/tmp/slurm.conf"
            node.run(*ASSERT_NO_ROUTE_LOOK_UP)
            node.start("slurmd", "-D")
        first.start("slurmctld", "-D")
        (first.home / "probe.py").write_text(PROBE)
        write_sample(first.home / "my photos", photos=8)

        sbatch = ("env", f"--chdir={HOME}", "sbatch", "--wait", "--output=job.log", "clusters/slurm.sh")
        flags = ("--features=lbp", "--searchers=ssa", "--budget=4", "--repeats=1", "--folds=2", "--out=study")
        wait_until(lambda: first.listeners(6817), "Slurm")
        first.run(*sbatch, status=2)
        first.run(*sbatch, "probe.py", "my photos", *flags)

        log = (first.home / "job.log").read_text()
        assert "nodes: first second" in log
        assert "head: token 0 disabled" in log
        assert "launcher file: True" in log  # without one, the head probes cloud metadata addresses
        assert (first.home / "study/results.csv").exists()
        for node in nodes:
            wait_until(lambda node=node: not node.processes("ray"), f"Ray to end on {node.name}")
            assert not (node.home / ".ray/auth_token").exists()
            assert node.attempts_to_leave() == 0
