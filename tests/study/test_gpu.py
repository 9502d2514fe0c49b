"""Trials on the GPUs that Ray assigns."""

import os

import pytest

from pavesearch import Arm, Choice, Stage
from tests.support import Probe, blobs

pytestmark = pytest.mark.gpu


class Witness(Probe):
    """Fails above `fault_above`, saying where it ran."""

    gpus, engine = 0.25, "tune"

    def fit(self, fold, params):
        if params["stretch"] > params["fault_above"]:
            raise LookupError(f"{fold.device} {fold.gpu_share} {os.getpid()}")
        return super().fit(fold, params)


@pytest.mark.parametrize(("gpus", "place"), [(None, "cuda 0.25"), (0, "cpu 1")])
def test_trials_share_a_gpu_by_fractions_unless_told_to_take_none(run_study, gpus, place):
    trials = run_study(
        blobs(), models=Witness(fault_above=1), searchers="random", budget=40, cpus=4, gpus=gpus
    ).trials
    places = trials.loc[trials["status"] == "failed", "error"].str.rpartition(" ")
    assert set(places[0]) == {f"LookupError: {place}"}
    assert places[2].nunique() > 1


def test_running_out_of_gpu_memory_fails_that_trial_alone(run_study, images):
    stage = Stage("cnn:epochs=2,batch_size=64,depth=2", "grid", space={"width": Choice([8, 1024, 12])})
    trials = run_study(images, arms=[Arm("cnn", [stage], "pixels:size=256")], gpus=0.05, cpus=1).trials
    assert trials["status"].tolist() == ["ok", "failed", "ok"]
    assert "Out of GPU memory" in trials["error"][1]
