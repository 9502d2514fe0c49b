"""Starting a private Ray inside this process, or joining a cluster."""

import logging
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from pavesearch.data.text import printable
from pavesearch.errors import InputError

NAMESPACE = "pavesearch"

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a stray Ray call would start a default cluster
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` would upload the working directory
}
_EMBEDDED = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback only, and no route look-up to a public address
    "RAY_AUTH_MODE": "token",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}
_LONGEST_TEMP_ROOT = 24  # Ray's socket paths add about 80 bytes, and may have 107
# The raylet waits for a dashboard agent, which has no work here and takes longest to load.
# One that only waits for the raylet's end stands in, and -1 says "no port". Tune needs the other agent.
_IDLE_AGENT = subprocess.list2cmdline([sys.executable, "-I", "-S", "-c", "open(0).read()"])
_NO_DASHBOARD_AGENT = {
    "--dashboard_agent_command": _IDLE_AGENT,
    "--metrics-agent-port": "-1",
    "--metrics_export_port": "-1",
    "--dashboard_agent_listen_port": "-1",
}
_OPTIONS: dict[str, Any] = {"namespace": NAMESPACE, "logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str | None, cpus: int | None = None) -> Iterator[bool]:
    """Have Ray running within this block. Yields whether others may be using the same cluster."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _QUIET))
        import ray

        shared = True
        if not ray.is_initialized():
            shared = bool(head := _head(address))
            with _names_as_text():
                stack.enter_context(_joined(head) if head else _embedded(cpus))
        _send_user_code_by_value()
        yield shared


@contextmanager
def _names_as_text() -> Iterator[None]:
    """Ray records the command line and the current folder, and crashes on bytes that are not UTF-8."""
    from ray._private.utils import get_entrypoint_name

    for path in (str(Path.cwd()), sys.argv[0]):
        if printable(path) != path:
            raise InputError(
                f"Ray cannot start from {printable(path)}, whose name is not UTF-8. "
                "Rename it, or run from another folder."
            )
    with mock.patch("ray._private.utils.get_entrypoint_name", return_value=printable(get_entrypoint_name())):
        yield


def is_private(address: str | None) -> bool:
    """Whether `connected` would start a Ray of its own."""
    return not _head(address) and not ("ray" in sys.modules and sys.modules["ray"].is_initialized())


def has_gpu(address: str | None) -> bool:
    """Whether the Ray that `connected` would give has a GPU, or could launch one. No Ray is started."""
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as Nvidia

    from pavesearch.cluster.resources import node_kinds

    if not is_private(address):
        with connected(address):
            return any(node.gpus for node in node_kinds(shared=True))
    visible = Nvidia.get_current_process_visible_accelerator_ids()
    return visible != [] and Nvidia.get_current_node_num_accelerators() > 0


def _head(address: str | None) -> str | None:
    """The cluster to join, if there is one."""
    address = address or os.environ.get("RAY_ADDRESS")
    return None if address == "local" else address or None


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    if "://" in address:
        raise InputError(f"--address takes `auto` or the head's HOST:PORT, not {address!r}.")
    try:
        ray.init(address=address, **_OPTIONS)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def private_settings() -> Iterator[None]:
    """While this is active, a Ray that starts listens on loopback and contacts nothing.

    Ray has no public switch for these. `mock.patch` fails if a name has gone, so nothing starts unguarded.
    """
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    # A token of our own keeps other users of this machine out, and Ray out of the home folder.
    variables = {**_QUIET, **_EMBEDDED, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    replacements = {
        "ray._private.ray_constants.ENABLE_RAY_CLUSTER": False,
        # The dashboard process probes cloud metadata addresses even when it is switched off.
        "ray._private.services.start_api_server": lambda *args, **kwargs: (None, None),
        # The autoscaler, the log relay and the metrics modules have no work here, and take seconds to load.
        "ray._private.node.Node.start_monitor": lambda node: None,
        "ray._private.node.Node.start_log_monitor": lambda node: None,
        "ray._private.utils.get_dashboard_dependency_error": ImportError,
    }
    with ExitStack() as stack:
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(mock.patch.dict(os.environ, variables))
        AuthenticationTokenLoader.instance().reset_cache()
        for target, replacement in replacements.items():
            stack.enter_context(mock.patch(target, replacement))
        yield


@contextmanager
def _quick_start() -> Iterator[None]:
    from ray._private.services import get_node, start_ray_process
    from ray._raylet import GcsClient  # type: ignore[attr-defined]

    def start(command: list[str], kind: str, **options: Any) -> Any:
        if kind == "raylet":
            command = [word for word in command if word.partition("=")[0] not in _NO_DASHBOARD_AGENT]
            command += [f"{flag}={value}" for flag, value in _NO_DASHBOARD_AGENT.items()]
        return start_ray_process(command, kind, **options)

    def registered_node(address: str, node_id: str) -> Any:
        """If Ray asks a moment too early, it sleeps a whole second."""
        client, deadline = GcsClient(address=address), time.monotonic() + 1
        while not client.get_all_node_info() and time.monotonic() < deadline:
            time.sleep(0.01)
        return get_node(address, node_id)

    with (
        mock.patch.multiple("ray._private.services", start_ray_process=start, get_node=registered_node),
        # An agent's input then closes with the raylet.
        mock.patch.dict(os.environ, RAY_enable_pipe_based_agent_to_parent_health_check="1"),
    ):
        yield


@contextmanager
def _embedded(cpus: int | None) -> Iterator[None]:
    import ray

    root = tempfile.gettempdir()
    scratch = tempfile.mkdtemp(prefix="ps", dir=root if len(root) <= _LONGEST_TEMP_ROOT else "/tmp")
    with private_settings(), _quick_start():
        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                resources={"TPU": 0},  # looking for TPUs asks a metadata server
                include_dashboard=False,
                _temp_dir=scratch,
                **_OPTIONS,
            )
            yield
        finally:
            ray.shutdown()
            shutil.rmtree(scratch, ignore_errors=True)


def _send_user_code_by_value() -> None:
    """Workers cannot import a user's own files, so classes and functions from them travel with the work."""
    from ray import cloudpickle

    # Libraries may also be installed in a folder on PYTHONPATH, as environment modules do it.
    library_folders = [entry for entry in sys.path if entry and any(Path(entry).glob("*.dist-info"))]
    installed = (sys.prefix, sys.base_prefix, *library_folders)
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or name.partition(".")[0] in ("pavesearch", "__main__"):
            continue
        if (
            file.endswith(".py")
            and Path(file).is_absolute()
            and not file.startswith(installed)
            and module.__name__ == name
        ):
            cloudpickle.register_pickle_by_value(module)
