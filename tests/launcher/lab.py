"""A lab for clusters/lab.yaml: a head and a worker that run sshd, and two people's laptops."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.launcher.machines import (
    ASSERT_NO_ROUTE_LOOK_UP,
    CHECKOUT,
    HOME,
    USER,
    WEIGHTS,
    Machine,
    wait_until,
)

LAUNCHER_FILE = f"{HOME}/lab.yaml"
# The nodes cannot download, so they borrow the environment that runs the tests.
_INSTALL = f"ln -sfn {sys.prefix} ~/pavesearch-checkout/.venv-cluster"


@dataclass
class Lab:
    owner: Machine
    colleague: Machine
    head: Machine
    worker: Machine

    @property
    def machines(self):
        return [self.owner, self.colleague, self.head, self.worker]

    def prepare(self):
        """Everything that people do before `ray up`."""
        launcher = yaml.safe_load((CHECKOUT / "clusters/lab.yaml").read_text())
        launcher["provider"] |= {"head_ip": self.head.address, "worker_ips": [self.worker.address]}
        launcher["auth"]["ssh_user"] = USER
        for step in ("head_setup_commands", "worker_setup_commands"):
            launcher[step] = [_INSTALL if "/install.sh" in command else command for command in launcher[step]]

        self.key = launcher["auth"]["ssh_private_key"]
        public_keys = ""
        for laptop in (self.owner, self.colleague):
            (laptop.home / Path(LAUNCHER_FILE).name).write_text(yaml.safe_dump(launcher))
            public_keys += _make_key(laptop.home / Path(self.key).relative_to("~"))

        # With no CPU on the head, whatever gets done was done by the worker.
        self.head.variables["RAY_OVERRIDE_RESOURCES"] = '{"CPU":0}'
        self.head.variables["AUTOSCALER_UPDATE_INTERVAL_S"] = "1"  # only to start the worker sooner
        for machine in (self.owner, self.colleague, self.worker):
            machine.hide(WEIGHTS)
        for node in (self.head, self.worker):
            _serve_ssh(node, public_keys)
        checks = [self.ssh(node, *map(repr, ASSERT_NO_ROUTE_LOOK_UP)) for node in (self.head, self.worker)]
        running = [self.owner.start(*check) for check in (*checks, ASSERT_NO_ROUTE_LOOK_UP)]
        assert [process.wait() for process in running] == [0, 0, 0]

    def ssh(self, node, *command):
        return ["ssh", "-oStrictHostKeyChecking=no", "-i", self.key, f"{USER}@{node.address}", *command]

    def wait_for_worker(self):
        """`ray up` returns before the head has started it. `ray start` ends once the node has joined."""
        wait_until(
            lambda: self.worker.processes("raylet/raylet --") and not self.worker.processes("ray start"),
            "the worker to join",
        )

    def head_process(self):
        (process,) = self.head.processes("gcs/gcs_server --")
        return process


def _make_key(path):
    path.parent.mkdir(mode=0o700)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


def _serve_ssh(node, public_keys):
    _make_key(node.home / ".ssh/host_key")
    (node.home / ".ssh/authorized_keys").write_text(public_keys)
    variables = " ".join(f"'{name}={value}'" for name, value in node.variables.items())
    settings = (f"HostKey {HOME}/.ssh/host_key", "StrictModes no", "UsePAM no", f"SetEnv {variables}")
    (node.disk / "sshd_config").write_text("\n".join(settings) + "\n")
    node.run("mkdir", "/run/sshd")
    node.start(shutil.which("sshd", path="/usr/sbin"), "-D", "-e", "-f", "/tmp/sshd_config")
    wait_until(lambda: node.listeners(22), f"sshd on {node.name}")
