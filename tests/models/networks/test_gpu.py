"""The GPU paths against the CPU's."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch

from pavesearch.features.embeddings import embed_pictures
from pavesearch.features.weights import Weights
from pavesearch.models.networks import inputs
from pavesearch.models.networks.augment import AUGMENTATIONS
from pavesearch.models.networks.blocks import BlockNetwork
from pavesearch.models.networks.cnn import Cnn
from pavesearch.models.networks.isolation import isolated
from pavesearch.models.networks.pretrained import ResNet18
from pavesearch.models.networks.replay import Replayed
from pavesearch.turns import side_by_side
from tests.models import problems
from tests.models.networks.pictures import accuracy, fit, line_fold

pytestmark = pytest.mark.gpu
CNN = Cnn(epochs=4, batch_size=16)
GPU = torch.device("cuda")


def on_gpu(fold, **settings):
    return replace(fold, device="cuda", **settings)


@pytest.mark.parametrize("side", [64, 30])
def test_training_follows_the_cpu(side):
    fold = line_fold(128, side)
    cpu, gpu = fit(CNN, fold), fit(CNN, on_gpu(fold))
    np.testing.assert_allclose(gpu.curves()["train_loss"], cpu.curves()["train_loss"], atol=0.05)
    assert np.abs(gpu.scores(fold.x) - cpu.scores(fold.x)).mean() < 0.05
    assert gpu.embed(fold.x).shape == cpu.embed(fold.x).shape
    assert gpu.size == cpu.size


@pytest.mark.parametrize(("side", "width", "depth"), [(64, 36, 4), (37, 16, 3), (12, 5, 6)])
def test_outputs_and_gradients_equal_the_cpus(side, width, depth):
    torch.manual_seed(0)
    network, x, results = BlockNetwork(side, width, depth, 3), torch.randn(6, 3, side, side), []
    for device in ("cpu", "cuda"):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            logits = network.to(device)(x.to(device))
            gradients = torch.autograd.grad(logits.sin().sum(), list(network.parameters()))
        results.append([tensor.detach().cpu() for tensor in (logits, *gradients)])
    for cpu, gpu in zip(*results, strict=True):
        assert (cpu - gpu).norm() <= 1e-2 * cpu.norm() + 1e-4


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_augmentation_equals_the_cpus(name):
    pictures, x = inputs.Pictures((0.5,) * 3, (0.25,) * 3, AUGMENTATIONS[name]), torch.tensor(line_fold().x)
    cpu, gpu = (pictures.batch(x.to(device), np.random.default_rng(0)) for device in ("cpu", "cuda"))
    torch.testing.assert_close(gpu.float().cpu(), cpu, atol=0.02, rtol=0)


def test_pictures_stay_on_the_device_or_stream(monkeypatch):
    fold = on_gpu(line_fold(128, 64), x_key="lines")
    assert inputs.Rows(fold.x, GPU, 1.0, "lines").copy is inputs.Rows(fold.x, GPU, 1.0, "lines").copy
    resident = fit(CNN, fold).curves()["train_loss"]
    inputs.forget_resident()
    monkeypatch.setattr(inputs, "RESIDENT_SHARE", 1e-9)
    assert inputs.Rows(fold.x, GPU, 1.0, "lines").copy is None
    np.testing.assert_allclose(fit(CNN, fold).curves()["train_loss"], resident, atol=0.02)


def test_trials_leave_no_memory_behind_even_when_it_runs_out():
    fold = on_gpu(line_fold(512, 64), gpu_share=2e9 / torch.cuda.mem_get_info()[1])
    accuracy(fit(CNN, fold), fold)  # the libraries keep their workspaces
    before = torch.cuda.memory_allocated()
    with pytest.raises(MemoryError, match="batch_size") as kept:
        fit(CNN, fold, width=1024, batch_size=384)
    assert torch.cuda.memory_allocated() <= before, kept
    with pytest.raises(FloatingPointError):
        fit(CNN, fold, rate=1e30)
    for width in (16, 24, 36):
        assert accuracy(fit(CNN, fold, width=width), fold) >= 0.9
    assert torch.cuda.memory_allocated() <= before


def test_running_out_of_memory_while_recording_is_survived():
    def greedy(x):
        return x.new_empty(2**45 if torch.cuda.is_current_stream_capturing() else 1).fill_(1) + x

    def work(fold):
        replayed = Replayed(lambda x: greedy(x + 1))
        return [replayed(torch.ones(1, device=GPU)) for _ in range(3)]

    fold = on_gpu(line_fold(128, 32))
    with pytest.raises(MemoryError):
        isolated(work, fold)
    assert accuracy(fit(CNN, fold, epochs=10), fold) >= 0.9


@pytest.mark.parametrize(("waits", "python_calls"), [(False, 3), (True, 6)])
def test_a_step_is_replayed_unless_it_waits_for_the_device(waits, python_calls):
    calls = []

    def double(x):
        calls.append(x.item() if waits else None)
        return 2 * x

    def work(fold):
        replayed = Replayed(double)
        return [replayed(torch.full((1,), value, device=GPU)).item() for value in range(6)]

    assert isolated(work, on_gpu(line_fold())) == [0, 2, 4, 6, 8, 10]
    assert len(calls) == python_calls


@pytest.mark.parametrize(
    ("backbone", "rate"), [("resnet18", 1e-3), ("test_vit", 1e-4), ("test_convnext", 1e-3)]
)
def test_backbones_follow_the_cpu(tmp_path, backbone, rate):
    torch.manual_seed(0)
    torch.save(timm.create_model(backbone).state_dict(), file := tmp_path / "weights.pth")
    fold = line_fold(96, 64)
    for frozen in (False, True):
        model = ResNet18(
            backbone=backbone, weights=str(file), epochs=3, rate=rate, frozen=frozen
        ).for_workers()
        cpu, gpu = (fit(model, each).curves()["train_loss"] for each in (fold, on_gpu(fold)))
        np.testing.assert_allclose(gpu, cpu, atol=0.08)
    cpu, gpu = (embed_pictures(Weights.of(backbone, str(file)), fold.x, device) for device in ("cpu", "cuda"))
    assert np.linalg.norm(gpu - cpu) < 1e-4 * np.linalg.norm(cpu)


def test_fits_that_take_turns_train_as_they_do_alone():
    fold = on_gpu(line_fold(256, 64), x_key="turns")
    candidates = [{"width": width, "batch_size": size} for width in (16, 36) for size in (4, 32)]

    def losses(candidate):
        return fit(CNN, fold, **candidate).curves()["train_loss"]

    np.testing.assert_allclose(side_by_side(losses, candidates), list(map(losses, candidates)), atol=0.05)


def test_an_mlp_ensemble_follows_the_cpu():
    fold = problems.blobs(rows=600, gap=2)
    folds = [fold, on_gpu(fold), on_gpu(fold)]
    cpu, *gpu = side_by_side(lambda each: problems.fit("mlp-ensemble:members=2,epochs=5", each), folds)
    for fitted in gpu:
        np.testing.assert_allclose(fitted.scores(fold.x), cpu.scores(fold.x), atol=0.02)
