"""Run demo, report, predict and dashboard in the current folder, from this interpreter's own pavesearch."""

import http.client
import socket
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("pavesearch")


def check_location():
    for package in ("pavesearch", "pavesearch_dashboard"):
        assert Path(files(package)).is_relative_to(sys.prefix), f"{package} comes from {files(package)}"
    assert (files("pavesearch") / "py.typed").is_file()


def check_commands():
    for line, product in [
        ("demo --out studies/demo", "studies/demo/model.safetensors"),
        ("report studies/demo", "studies/demo/report/methods.txt"),
        ("predict studies/demo studies/demo/.generated-images/diagonal --out labels.csv", "labels.csv"),
    ]:
        subprocess.run([PROGRAM, *line.split()], check=True, stdout=subprocess.DEVNULL)
        assert Path(product).stat().st_size, product


def check_dashboard():
    """Streamlit's own check runs the first page, and fails if that raises."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [PROGRAM, "dashboard", "studies", "--port", str(port)]
    Path(".streamlit").mkdir()
    Path(".streamlit/config.toml").write_text("server.scriptHealthCheckEnabled = true\n")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            answer = fetch(server, port, "/_stcore/script-health-check")
            assert answer == (200, b"ok"), answer
        finally:
            server.terminate()


def fetch(server, port, path):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()
        except ConnectionRefusedError:
            time.sleep(0.1)
    sys.exit("The dashboard did not start.")


if __name__ == "__main__":
    check_location()
    check_commands()
    check_dashboard()
