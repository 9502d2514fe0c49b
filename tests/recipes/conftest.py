import pytest

from pavesearch.data.sample import write_sample


@pytest.fixture(scope="package")
def images(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("generated") / "images", photos=6)
