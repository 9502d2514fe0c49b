import pytest

from pavesearch.cli import main
from pavesearch.data.sample import write_sample
from tests.predict.saving import write_model


@pytest.fixture(scope="package")
def images(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("generated") / "images", photos=20)


@pytest.fixture(scope="package")
def model_file(images):
    return write_model(images.with_name("patterns.safetensors"), images, "patterns")


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and returns what it printed."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert ending.value.code == status, printed
        return printed

    return run
