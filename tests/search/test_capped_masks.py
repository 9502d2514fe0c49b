import pytest

from pavesearch.search import Mask
from tests.search.test_conformance import history


@pytest.mark.parametrize("name", ["ssa", "woa", "aheo", "random", "auto"])
@pytest.mark.parametrize("transfer", ["threshold", "sigmoid"])
def test_a_cap_far_below_the_width_still_gives_valid_and_varied_masks(name, transfer):
    def score(params):
        return Mask.columns(params["mask"]).mean()

    masks = [params["mask"] for params in history(name, {"mask": Mask(1000, 20, transfer)}, score, budget=30)]
    assert all(1 <= len(Mask.columns(mask)) <= 20 for mask in masks)
    assert len(set(masks)) >= 10
