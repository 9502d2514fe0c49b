import io

import numpy as np
import pytest
from PIL import Image
from rich.console import Console

from pavesearch.data.dataset import Dataset
from pavesearch.records.exhibits import Traits
from pavesearch.report.sections import data
from pavesearch.report.shortcuts import COLOUR, SIZE, probe_traits
from pavesearch.report.terminal import print_study
from pavesearch.report.view import StudyView
from pavesearch.study.shortcuts import store_traits
from tests.report.studies import CLASSES, write_study


@pytest.mark.parametrize("telling", [SIZE, COLOUR])
def test_the_trait_that_gives_the_class_away_is_named_and_no_other(tmp_path, telling):
    folder = write_study(tmp_path / "study", budget=4, rows=120)
    assert len(data.class_counts(StudyView(folder.path))) == 1  # as a folder without traits opens
    labels, random = folder.read_rows()["labels"], np.random.default_rng(0)
    by_class, by_chance = 20 * labels + random.integers(8, 16, 120), random.integers(8, 60, 120)
    sides, reds = (by_class, by_chance) if telling == SIZE else (by_chance, by_class)
    paths = [tmp_path / f"{row}.png" for row in range(120)]
    for path, side, red in zip(paths[1:], sides[1:].tolist(), reds[1:].tolist(), strict=True):
        Image.new("RGB", (side, side), (red, 90, 90)).save(path)
    rows = {"labels": labels, "names": [""] * 120, "groups": np.arange(120), "paths": paths}
    store_traits(
        folder, Dataset(source="", kind="images", classes=CLASSES, sizes=np.c_[sides, sides], **rows)
    )

    _, table, caution = data.class_counts(StudyView(folder.path))
    scores = table.data.set_index("Baseline")["Balanced accuracy"]
    assert scores.pop(telling) > 0.9 and scores.max() < 0.45 and len(scores) == 2
    assert caution.text.startswith(f"{telling} is a shortcut")
    print_study(folder.path, Console(file=(printed := io.StringIO()), width=120))
    assert [printed.getvalue().count(name) for name in (SIZE, COLOUR)] == [
        1 + (name == telling) for name in (SIZE, COLOUR)
    ]


def test_test_rows_do_not_vote_and_one_size_is_no_probe():
    labels, is_test = np.arange(200) % 2, np.arange(200)[None] >= 100
    greys = 100.0 + 50 * (labels ^ is_test[0])  # the test rows follow the opposite rule
    traits = Traits(np.arange(200), np.full((200, 2), 64), np.c_[greys, greys, greys])
    ((name, probe),) = probe_traits(traits, labels, is_test).items()
    assert (name, probe.results["accuracy"].tolist(), probe.is_shortcut) == (COLOUR, [0], False)
