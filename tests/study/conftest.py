import itertools

import pytest

from pavesearch import Study
from pavesearch.cluster.connect import connected
from pavesearch.data.sample import write_sample


@pytest.fixture(scope="package")
def cluster():
    with connected("local", cpus=4):
        yield


@pytest.fixture(scope="package")
def images(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("generated") / "images", photos=12)


@pytest.fixture
def run_study(cluster, tmp_path):
    """Runs a small study, in a new folder unless `out` is given."""
    numbers = itertools.count()

    def run(data, *, quiet=True, **settings):
        defaults = {
            "budget": 8,
            "repeats": 1,
            "folds": 3,
            "cpus": 2,
            "out": tmp_path / f"study-{next(numbers)}",
        }
        return Study(data, **defaults | settings).run(quiet=quiet)

    return run
