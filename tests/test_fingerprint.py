import pytest

from pavesearch.features import create_features
from pavesearch.models import create_model

SCRIPT = """
from tests.support import Probe

SCALE = 2

def helper(value):
    return value + 1

def own_features(image):
    return [helper(image.mean()) * SCALE]

class OwnModel(Probe):
    def __repr__(self):
        return 'own'

    def fit(self, fold, params):
        return super().fit(fold, {**params, "stretch": helper(SCALE)})

repeats = 5
"""


def versions(file, text):
    file.write_text(text)
    return create_features(f"{file}:own_features").key, create_model(f"{file}:OwnModel").version


@pytest.mark.parametrize("edit", [("SCALE = 2", "SCALE = 3"), ("value + 1", "value - 1")])
def test_an_edit_that_could_change_results_changes_the_version(tmp_path, edit):
    before, after = (versions(tmp_path / "own.py", text) for text in (SCRIPT, SCRIPT.replace(*edit)))
    assert not set(before) & set(after)


def test_an_edit_elsewhere_in_the_script_does_not(tmp_path):
    edited = "# A comment.\n" + SCRIPT.replace("repeats = 5", "repeats = 10")
    assert versions(tmp_path / "own.py", SCRIPT) == versions(tmp_path / "own.py", edited)


def test_special_methods_count_too(tmp_path):
    edited = SCRIPT.replace("return 'own'", "return 'other'")
    assert versions(tmp_path / "own.py", SCRIPT)[1] != versions(tmp_path / "own.py", edited)[1]
