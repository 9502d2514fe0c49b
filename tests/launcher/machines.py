"""Test machines: each has its own network, mounts, processes and name, and a route to the others only."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests import support

CHECKOUT = Path(__file__).parents[2]
HOME = "/tmp/home"
USER = "root"
WEIGHTS = Path(os.environ.get("HF_HOME", "~/.cache/huggingface")).expanduser()
PATIENCE = 280
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
ASSERT_NO_ROUTE_LOOK_UP = (sys.executable, "-c", "import sitecustomize; sitecustomize.assert_replaced()")

wait_until = partial(support.wait_until, seconds=PATIENCE)
only_in_full = pytest.mark.skipif(
    os.environ.get("PAVESEARCH_TEST_LAUNCHER") != "all", reason="set PAVESEARCH_TEST_LAUNCHER=all"
)

# Debian's and Ubuntu's begin like this.
_BASHRC = "case $- in *i*) ;; *) return ;; esac\n"


def require(*programs):
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("test machines need root on Linux")
    for program in ("ip", "unshare", "nsenter", *programs):
        if not shutil.which(program, path=SYSTEM_PATH):
            pytest.skip(f"{program} is not installed")
    if subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], check=False).returncode:
        pytest.skip("this container does not allow namespaces")


class Machine:
    """Its /tmp, which holds its home, is `disk` outside. Its processes end when it is switched off."""

    def __init__(self, name, address, folder, hosts):
        self.name, self.address = name, address
        self.disk = folder / name
        self.home = self.disk / "home"
        self.home.mkdir(parents=True)
        (self.home / ".bashrc").write_text(_BASHRC)
        self.variables = {
            "HF_HOME": str(WEIGHTS),
            "HF_HUB_OFFLINE": "1",
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(Path(__file__).with_name("fixed_address")),
            # Not a URL, so nothing could be sent even if the launcher files failed to set their own.
            "RAY_USAGE_STATS_REPORT_URL": "left-unset",
            **{name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")},
        }
        self._started = []
        self._outer = subprocess.Popen(
            [
                *("unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"),
                # bash stays as process 1 to reap orphans. `cat` ends when the tests do, however they end.
                *("bash", "-ec", f"{self._boot_script(hosts)}; echo ready; cat; exit"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": SYSTEM_PATH},
        )
        assert self._outer.stdout.readline() == b"ready\n"
        self.pid = psutil.Process(self._outer.pid).children()[0].pid

    def _boot_script(self, hosts):
        system_files = {
            "hosts": "127.0.0.1 localhost\n" + "".join(f"{ip} {name}\n" for name, ip in hosts.items()),
            "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
            "passwd": f"{USER}:*:0:0::{HOME}:/bin/bash\nsshd:*:100:65534::/run/sshd:/bin/false\n",
        }
        steps = [["hostname", self.name], ["ip", "link", "set", "lo", "up"]]
        for name, text in system_files.items():
            (self.disk / name).write_text(text)
            steps.append(["mount", "--bind", self.disk / name, f"/etc/{name}"])
        for needed in sorted({CHECKOUT, Path(sys.prefix), Path(sys.base_prefix), WEIGHTS}):
            if needed.is_relative_to("/tmp") and needed.exists():
                steps.append(["mount", "--rbind", "--mkdir", needed, self.disk / needed.relative_to("/tmp")])
        steps.append(["mount", "--rbind", self.disk, "/tmp"])
        steps += [["mount", "-t", "tmpfs", "private", folder] for folder in ("/dev/shm", "/run")]
        return "; ".join(shlex.join(map(str, step)) for step in steps)

    def start(self, *command, **variables):
        """Begin a command at the root of the checkout. Its output goes to the file `log`."""
        log = self.disk / f"command-{len(self._started)}.log"
        path = f"{Path(sys.executable).parent}:{SYSTEM_PATH}"
        with log.open("w") as output:
            process = subprocess.Popen(
                [
                    "nsenter",
                    f"--target={self.pid}",
                    "--all",
                    "env",
                    f"--chdir={CHECKOUT}",
                    *map(str, command),
                ],
                env={**self.variables, "HOME": HOME, "USER": USER, "PATH": path, **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self._started.append(process)
        return process

    def run(self, *command, status=0, **variables):
        process = self.start(*command, **variables)
        process.wait(PATIENCE)
        output = process.log.read_text(errors="replace")
        assert process.returncode == status, f"{command} on {self.name}:\n{output}"
        return output

    def hide(self, folder):
        if folder.exists():
            self.run("mount", "-t", "tmpfs", "empty", folder)

    def processes(self, name):
        """Those of this machine whose command line holds `name`."""
        namespace = Path(f"/proc/{self.pid}/ns/pid").readlink()
        found = []
        for process in psutil.process_iter(["cmdline"]):
            try:
                if Path(f"/proc/{process.pid}/ns/pid").readlink() == namespace:
                    found += [process] * (name in " ".join(process.info["cmdline"] or ()))
            except OSError:  # it has just ended
                continue
        return found

    def listeners(self, port):
        return [line.split()[3] for line in self.run("ss", "-Hltn", f"sport = :{port}").splitlines()]

    def attempts_to_leave(self):
        """How often a process here has asked for an address beyond the test machines."""
        table = Path(f"/proc/{self.pid}/net/snmp").read_text().splitlines()
        return int(dict(zip(table[0].split(), table[1].split(), strict=True))["OutNoRoutes"])

    def switch_off(self):
        self._outer.communicate()
        for process in self._started:
            process.wait()


@contextmanager
def network(folder, names):
    """Machines on one switch, which leads nowhere else."""
    hosts = {name: f"10.77.0.{number}" for number, name in enumerate(("switch", *names), start=1)}
    with ExitStack() as stack:
        machines = []
        for name, address in hosts.items():
            machines.append(Machine(name, address, folder, hosts))
            stack.callback(machines[-1].switch_off)
        switch, *machines = machines
        add_link = ["nsenter", f"--target={switch.pid}", "--net", "ip", "link", "add"]
        subprocess.run([*add_link, "switch", "up", "type", "bridge"], check=True)
        for machine in machines:
            cable = f"to-{machine.name} up master switch type veth peer name eth0 netns {machine.pid}"
            subprocess.run([*add_link, *cable.split()], check=True)
            machine.run("ip", "address", "add", f"{machine.address}/24", "dev", "eth0")
            machine.run("ip", "link", "set", "eth0", "up")
            assert [route.split()[0] for route in machine.run("ip", "route").splitlines()] == ["10.77.0.0/24"]
        yield machines
