import os
from pathlib import Path

import pytest
from hypothesis import settings

# Set before anything imports Ray, so that no test can start a default cluster by accident.
os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")
os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real pavement datasets; tests that need it are skipped without it."""
    if not (folder := os.environ.get("PAVESEARCH_DATA")):
        pytest.skip("PAVESEARCH_DATA is not set")
    return Path(folder).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a cluster or a browser stay in one process, and the slowest groups start first."""
    slowest = [
        "study",
        "launcher",
        "test_faults",
        "dashboard",
        "test_tune",
        "test_sharing",
        "test_interruptions",
    ]

    def group(item):
        return item.path.parent.name if item.path.parent.name in slowest else item.path.stem

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
    items.sort(key=lambda item: slowest.index(group(item)) if group(item) in slowest else len(slowest))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["PAVESEARCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
