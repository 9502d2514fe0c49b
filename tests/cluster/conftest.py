import pytest

from tests.cluster.lab import Lab


@pytest.fixture(scope="module")
def lab():
    with Lab(nodes=2, cpus=2) as cluster:
        yield cluster
