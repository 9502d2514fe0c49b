import copy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from experiments.benchmarks.eager_loop import usual_network
from pavesearch.errors import InputError
from pavesearch.models.networks.blocks import BlockNetwork
from pavesearch.models.networks.cnn import Cnn
from pavesearch.models.networks.fourier import fourier_conv
from pavesearch.models.networks.step import Step, step_sizes
from pavesearch.models.networks.stopping import hold_back
from tests.models.networks.pictures import accuracy, fit, line_fold

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")
SMALL = Cnn(width=8, depth=2, batch_size=8, rate=0.01, epochs=2)


def test_it_learns_and_reports_its_curves():
    fold = line_fold()
    params = SMALL.complete({"epochs": 8})
    validation = SMALL.validate(SMALL.prepare(fold), params)
    right = np.mean(validation.predicted == fold.y[fold.valid])
    assert right >= 0.9
    assert {name: len(curve) for name, curve in validation.curves.items()} == dict.fromkeys(
        ["train_loss", "train_accuracy", "valid_loss", "valid_accuracy"], 8
    )
    assert validation.curves["valid_accuracy"][-1] == pytest.approx(right)
    assert validation.curves["train_loss"][-1] < validation.curves["train_loss"][0] / 2


def test_the_default_network_is_the_published_one():
    fitted = fit(Cnn(epochs=1), fold := line_fold(8, 64))
    assert fitted.embed(fold.x).shape == (8, 144)
    assert fitted.size == 36 * (3 * 64 + 36 * (64 + 36 + 16)) + 4 * 2 * 36 + 145 * 3


@pytest.mark.parametrize(("side", "width", "depth"), [(64, 18, 4), (37, 16, 3), (12, 3, 6), (3, 4, 1)])
def test_outputs_and_gradients_equal_those_of_the_plain_layers(side, width, depth):
    torch.manual_seed(0)
    ours, plain = BlockNetwork(side, width, depth, 3), usual_network(side, width, depth, 3)
    for mine, theirs in zip(ours.parameters(), plain.parameters(), strict=True):
        mine.data = theirs.data = theirs.data * torch.randn_like(theirs)  # negative gains too
    x = torch.randn(6, 3, side, side) + torch.randn(6, 1, side, 1) + 1
    results = []
    for network in (ours, plain):
        logits = network(x)
        results.append([logits, *torch.autograd.grad(logits.sin().sum(), list(network.parameters()))])
        results[-1].append(network.eval()(x))  # by the running statistics
    for mine, theirs in zip(*results, strict=True):
        assert (mine - theirs).norm() <= 2e-3 * theirs.norm() + 1e-5


@given(side=st.integers(1, 20), kernel=st.integers(1, 9))
def test_fourier_convolution_is_convolution(side, kernel):
    torch.manual_seed(0)
    x, weight = torch.randn(2, 3, side, side), torch.randn(4, 3, kernel, kernel)
    expected = functional.conv2d(x, weight, padding="same")
    torch.testing.assert_close(fourier_conv(x, weight), expected, atol=1e-4, rtol=1e-4)


def test_a_step_is_a_step_of_adam():
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Flatten(), torch.nn.Linear(16, 2))
    plain, weights = copy.deepcopy(ours), torch.tensor([0.5, 2.0])
    step, adam = Step(ours, weights, 0.0), torch.optim.AdamW(plain.parameters(), 0.01, weight_decay=0.5)
    for size in torch.tensor(step_sizes({"rate": 0.01, "schedule": "constant", "weight_decay": 0.5}, 6)):
        x, y = torch.randn(8, 3, 4, 4), torch.randint(2, (8,))
        step(x, y, size)
        adam.zero_grad()
        functional.cross_entropy(plain(x), y, weights).backward()
        adam.step()
    torch.testing.assert_close(list(ours.parameters()), list(plain.parameters()), atol=1e-4, rtol=0)


def test_the_seed_alone_decides_and_the_process_is_left_as_found():
    fold = line_fold()
    first = fit(SMALL, fold, augmentation="ridgelet").scores(fold.x)
    other = fit(SMALL, replace(fold, seed=1, threads=2), augmentation="ridgelet").scores(fold.x)
    torch.manual_seed(123)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    again = fit(SMALL, fold, augmentation="ridgelet").scores(fold.x)
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


@pytest.mark.parametrize("patience", [0, 1])
def test_validation_rows_have_no_influence(patience):
    fold = line_fold()
    x, y = fold.x.copy(), fold.y.copy()
    x[fold.valid], y[fold.valid] = 0, np.resize([2, -1], len(fold.valid))
    variants = [fold, replace(fold, x=x, y=y), replace(fold, valid=fold.valid[:0])]
    scores = [fit(SMALL, each, patience=patience, epochs=4).scores(fold.x) for each in variants]
    assert np.array_equal(scores[0], scores[1])
    assert np.array_equal(scores[0], scores[2])


def test_early_stopping_returns_to_the_best_epoch():
    fold = line_fold()
    noise = replace(fold, y=np.random.default_rng(0).permutation(fold.y))
    settings = {"patience": 3, "schedule": "constant", "augmentation": "none"}
    stopped = fit(SMALL, noise, epochs=100, **settings)
    epochs = len(stopped.curves()["train_loss"])
    assert epochs < 30
    assert np.array_equal(
        stopped.scores(fold.x), fit(SMALL, noise, epochs=epochs - 3, **settings).scores(fold.x)
    )


@pytest.mark.parametrize("grouped", [True, False])
def test_held_back_rows_share_no_photo_or_copy_with_the_rest(grouped):
    fold = line_fold()
    groups = fold.groups if grouped else np.arange(96)
    oversampled = replace(fold, train=np.r_[fold.train, fold.train[:30]], groups=groups if grouped else None)
    rows, held = hold_back(oversampled, 0.2)
    assert 8 <= len(held) <= 20
    assert not set(groups[rows]) & set(groups[held])
    assert set(rows) | set(held) == set(fold.train)


def test_with_one_photo_nothing_is_held_back(caplog):
    fitted = fit(SMALL, line_fold(groups=np.zeros(96, int)), patience=1, epochs=3)
    assert len(fitted.curves()["train_loss"]) == 3
    assert "too few source photos" in caplog.text


def test_balancing_favours_the_rare_class():
    fold = line_fold(classes=2)
    blank = replace(fold, x=np.zeros_like(fold.x), y=(np.arange(96) % 6 == 0).astype(int))
    settings = {"epochs": 25, "batch_size": 72, "rate": 0.1, "augmentation": "none", "depth": 1}
    losses = {
        flag: fit(SMALL, blank, balanced=flag, **settings).curves()["train_loss"][-1]
        for flag in (True, False)
    }
    # With nothing to see, the best loss is the entropy of the classes as they are weighted.
    assert losses[True] == pytest.approx(np.log(2), abs=0.02)
    assert losses[False] == pytest.approx(np.log(6) - 5 / 6 * np.log(5), abs=0.02)


@pytest.mark.parametrize(("side", "rows"), [(1, 9), (5, 1), (21, 9)])
def test_any_size_and_row_count_trains(side, rows):
    fold = line_fold(12, side, train=np.arange(rows))
    fitted = fit(SMALL, fold, depth=8, augmentation="ridgelet")
    np.testing.assert_allclose(fitted.scores(fold.x).sum(axis=1), 1)
    assert fitted.scores(fold.x[:0]).shape == (0, 3)


def test_a_class_missing_from_training_is_never_predicted():
    fold = line_fold()
    fitted = fit(SMALL, replace(fold, train=fold.train[fold.y[fold.train] != 1]), epochs=5)
    assert not fitted.scores(fold.x)[:, 1].any()
    assert accuracy(fitted, replace(fold, valid=fold.valid[fold.y[fold.valid] != 1])) >= 0.9


@pytest.mark.parametrize("steps", [{"epochs": 3}, {"epochs": 1, "batch_size": 512, "schedule": "constant"}])
def test_divergence_is_an_error(steps):
    with pytest.raises(FloatingPointError, match=r"diverged.*rate"):
        fit(SMALL, line_fold(), rate=1e30, **steps)


@pytest.mark.parametrize("setting", [{"depth": 0}, {"augmentation": "spin"}, {"holdout": 0.9}, {"rate": -1}])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Cnn(**setting)


def test_the_driver_never_imports_torch():
    code = """if True:
        import sys
        from pavesearch.features.embeddings import DinoV2
        from pavesearch.models import create_model
        for name in ("cnn", "resnet18", "ridgelet"):
            assert create_model(name).for_workers().space()
        assert DinoV2().for_workers().key
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)
