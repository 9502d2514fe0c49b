"""A dashboard server and a real Chromium, for the tests and the benchmark."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

QUIET_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SERVE = """
import pathlib, sys
from pavesearch_dashboard.launch import serve
serve(pathlib.Path(sys.argv[1]), int(sys.argv[2]))
"""
POLL_MS = 50
CONTENT = """() => [...document.querySelectorAll('[data-testid="stHtml"], svg.marks')]
    .map(element => element.textContent).join()"""
# The script has run to its end, and every chart on the page has been drawn.
SETTLED = """() => {
    const count = selector => document.querySelectorAll(selector).length;
    return count('[data-test-script-state="notRunning"]') && count('[data-testid="stHtml"]')
        && !count('[data-testid="stSkeleton"], [data-stale="true"]')
        && count('[data-testid="stVegaLiteChart"]') == count('[data-testid="stVegaLiteChart"] svg.marks');
}"""


@contextmanager
def serving(root):
    """Yield the address of a dashboard for `root`, and its process."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    server = subprocess.Popen([sys.executable, "-c", SERVE, str(root), str(port)])
    try:
        while True:
            assert server.poll() is None, "the dashboard did not start"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", server
    finally:
        server.terminate()
        server.wait()


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "the dashboard's tests need chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS)
        yield browser
        browser.close()


def visit(page, address):
    """This and the steps below return the seconds until the page had settled."""
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_function(SETTLED, polling=POLL_MS)
    return time.perf_counter() - start


def _click(page, target):
    before = page.evaluate(CONTENT)
    target.hover()
    start = time.perf_counter()
    target.click()
    page.wait_for_function(f"before => ({CONTENT})() != before && ({SETTLED})()", arg=before, polling=POLL_MS)
    return time.perf_counter() - start


def go_to(page, title):
    return _click(page, page.get_by_test_id("stTopNavLink").filter(has_text=title))


def pick(page, label, option):
    """Choose an option of the box with this label."""
    box = page.get_by_role("combobox", name=label, exact=True)
    # Scrolling closes an open list, so it must be over before the click.
    box.evaluate(
        "box => { box.scrollIntoView({block: 'center'}); return new Promise(requestAnimationFrame) }"
    )
    box.click()
    seconds = _click(page, page.get_by_role("option", name=option, exact=True))
    page.keyboard.press("Escape")
    return seconds
