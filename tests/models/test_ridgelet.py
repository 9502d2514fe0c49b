from dataclasses import replace

import numpy as np
import pytest

from pavesearch.errors import InputError
from pavesearch.models.base import Fold
from pavesearch.models.ridgelet import Ridgelet
from pavesearch.models.ridgelet.fitness import RIDGE, Fitness
from pavesearch.models.ridgelet.network import Layout
from tests.models.networks.pictures import accuracy, fit

TRAINERS = ["hybrid", "aheo", "heoa", "adam"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
SMALL = Ridgelet(units=12, population=20, generations=8, epochs=15, batch_size=64)


def rings(classes, count=400):
    """Concentric rings, which no linear model separates, in columns of very different scales."""
    random = np.random.default_rng(0)
    y = np.arange(count) % classes
    angle, radius = random.uniform(0, 2 * np.pi, count), y + random.normal(0.3, 0.1, count)
    x = np.column_stack([1000 * radius * np.cos(angle), 50 + radius * np.sin(angle), np.ones(count)])
    return Fold(x, y, np.arange(count * 3 // 4), np.arange(count * 3 // 4, count), classes, seed=0)


def plain_hidden(layout, ridges, z):
    """The paper's formula, one unit at a time."""
    log_a, b, u = np.split(ridges, [layout.units, 2 * layout.units])
    hidden = [np.ones(len(z))]
    for k, direction in enumerate(u.reshape(layout.units, -1)):
        v = (z @ direction / np.linalg.norm(direction) - b[k]) / np.exp(log_a[k])
        hidden.append((1 - v**2) * np.exp(-(v**2) / 2))
    return np.column_stack(hidden)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("classes", [2, 4])
def test_a_population_scores_as_its_agents_do(classes, device):
    random, layout = np.random.default_rng(0), Layout(5, 6, classes)
    z, labels = random.normal(size=(3000, 5)).astype(np.float32), random.integers(classes, size=3000)
    weights, targets = random.uniform(0.5, 2, 3000), np.eye(classes)[labels]
    weights /= weights.sum()
    agents = random.uniform(*layout.bounds().T, (20, len(layout.bounds())))
    published, least = [], []
    for agent in agents:
        hidden = plain_hidden(layout, agent[layout.output_size :], z)
        odds = np.exp(hidden @ agent[: layout.output_size].reshape(layout.outputs, -1).T)
        odds = np.column_stack([np.ones(len(z)), odds]) if classes == 2 else odds
        published.append(weights @ ((odds / odds.sum(axis=1, keepdims=True) - targets) ** 2).mean(axis=1))
        root = np.sqrt(weights)[:, None]
        system = np.vstack([root * hidden, np.sqrt(RIDGE) * np.eye(7)])
        least.append(np.linalg.lstsq(system, np.vstack([root * targets, np.zeros((7, classes))]))[1].mean())

    fitness = Fitness(layout, z, labels, weights, device)
    np.testing.assert_allclose(fitness.of_networks()(agents), published, rtol=2e-3)
    np.testing.assert_allclose(fitness.of_ridges(agents[:, layout.output_size :]), least, rtol=2e-3)


@pytest.mark.parametrize("trainer", ["hybrid", "adam"])
@pytest.mark.parametrize("classes", [2, 3])
def test_gradient_trainers_separate_rings(trainer, classes):
    fold = rings(classes)
    fitted = fit(SMALL, fold, trainer=trainer, epochs=30, rate=0.05)
    assert accuracy(fitted, fold) >= 0.95
    assert len(fitted.curves()["train_loss"]) == 30
    assert ("fitness" in fitted.curves()) == (trainer == "hybrid")


def test_the_hybrid_is_good_before_any_polish():
    fold = rings(2)
    assert accuracy(fit(SMALL, fold, epochs=1, rate=1e-9), fold) >= 0.95


@pytest.mark.parametrize("trainer", ["aheo", "heoa"])
def test_the_last_fitness_is_the_error_of_the_network_returned(trainer):
    fold = rings(2)
    fitted = fit(SMALL, fold, trainer=trainer, units=4, generations=40)
    curve = fitted.curves()["fitness"]
    assert len(curve) == {"heoa": 41, "aheo": 40}[trainer]  # opposition costs AHEO one generation
    assert curve == sorted(curve, reverse=True)
    assert curve[-1] < min(curve[0], 0.25)
    error = np.mean((fitted.scores(fold.x[fold.train])[:, 1] - fold.y[fold.train]) ** 2)
    assert error == pytest.approx(curve[-1], rel=1e-4)
    assert fitted.size == 4 * (3 + 3) + 1


@pytest.mark.parametrize("trainer", TRAINERS)
def test_only_the_seed_and_the_training_rows_matter(trainer):
    fold = rings(3)
    x, y = fold.x.copy(), fold.y.copy()
    x[fold.valid], y[fold.valid] = np.nan, 0
    first, blind, other = (
        fit(SMALL, each, trainer=trainer, epochs=2).scores(fold.x)
        for each in (fold, replace(fold, x=x, y=y), replace(fold, seed=1))
    )
    assert np.array_equal(first, blind)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("trainer", TRAINERS)
def test_wild_cells_and_a_lone_class_still_give_scores(trainer):
    fold = rings(3)
    wild = np.array([[np.nan, 1e300, -np.inf]])
    np.testing.assert_allclose(fit(SMALL, fold, trainer=trainer, epochs=1).scores(wild).sum(), 1)
    lone = fit(SMALL, replace(fold, train=np.array([1, 4, 4])), trainer=trainer, epochs=1)
    assert lone.scores(wild).tolist() == [[0, 1, 0]]


def test_only_parameters_that_the_trainer_reads_are_searched():
    assert set(Ridgelet().space()) == {"units", "rate", "weight_decay"}
    assert set(Ridgelet(trainer="aheo").space()) == {"units"}
    with pytest.raises(InputError, match="hybrid or aheo"):
        Ridgelet(trainer="sgd")


def test_the_defaults_reach_92_percent_on_the_crack_pattern_table(real_data):
    table = np.loadtxt(real_data / "crack-patterns-table.csv", delimiter=",", skiprows=1)
    table = np.unique(table[:, 1:], axis=0)
    train, test = np.split(np.random.default_rng(0).permutation(len(table)), [len(table) * 7 // 10])
    fold = Fold(table[:, :-1], table[:, -1].astype(int), train, test[:0], 6, seed=0)
    assert accuracy(fit(Ridgelet(), fold), replace(fold, valid=test)) >= 0.92


@pytest.mark.gpu
@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_gpu_trains_as_the_cpu_does(trainer):
    fold = rings(3)
    cpu, gpu = (fit(SMALL, each, trainer=trainer) for each in (fold, replace(fold, device="cuda")))
    for name in cpu.curves().keys() & {"fitness", "train_loss"}:
        np.testing.assert_allclose(gpu.curves()[name], cpu.curves()[name], rtol=0.02, atol=0.005)
    assert np.abs(gpu.scores(fold.x) - cpu.scores(fold.x)).mean() < 0.02
