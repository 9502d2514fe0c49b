"""Serving the dashboard on this machine only, with nothing sent or looked up elsewhere."""

import socket
from pathlib import Path
from typing import Any

from pavesearch.errors import InputError

LOOPBACK = "127.0.0.1"
ACCENT = "#5B6B8C"  # unlike any arm's colour

# These outrank the user's own Streamlit configuration.
SETTINGS: dict[str, Any] = {
    "server.address": LOOPBACK,
    "browser.serverAddress": LOOPBACK,
    # Refusing other host names stops a web page from reaching the server by DNS rebinding.
    "server.allowedHosts": [LOOPBACK, "localhost"],
    "server.enableCORS": True,
    "server.corsAllowedOrigins": [],
    "server.enableXsrfProtection": True,
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.headless": True,
    "server.baseUrlPath": "",
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    # A chart's own CSV download would let a class name through as a spreadsheet formula.
    "client.disableDataExport": True,
    "client.toolbarMode": "viewer",
    "global.developmentMode": False,
    "logger.level": "warning",
    "logger.hideWelcomeMessage": True,
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    "theme.light.primaryColor": ACCENT,
    "theme.dark.primaryColor": ACCENT,
}


def configure(port: int) -> None:
    from streamlit import net_util
    from streamlit.web import bootstrap

    # To judge a foreign Origin, Streamlit would ask outside hosts for this machine's addresses.
    for look_up in ("get_internal_ip", "get_external_ip"):
        getattr(net_util, look_up)  # a release that renames them must fail here, not start looking up
        setattr(net_util, look_up, lambda: None)
    bootstrap.load_config_options(SETTINGS | {"server.port": port})


def serve(root: Path, port: int) -> None:
    """Serve the studies under `root` until interrupted."""
    root = root.expanduser().resolve()
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is not a folder. Give a study folder, or a folder of studies.")
    if not 0 < port < 2**16:
        raise InputError(f"There is no port {port}. Choose a --port from 1 to 65535.")
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: it is taken or reserved. Choose another --port."
        ) from error

    from streamlit.web import bootstrap

    configure(port)
    # Loaded now, so that the first page does not wait for them.
    from . import navigation  # noqa: F401

    print(f"The studies in {root} are at http://{LOOPBACK}:{port} (Ctrl+C to stop)", flush=True)
    script = str(Path(__file__).with_name("app.py"))
    bootstrap.run(script, False, [str(root)], SETTINGS | {"server.port": port})
