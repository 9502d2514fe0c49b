"""Each vectorised rule against a plain loop over the published equations, fed the same random numbers."""

import copy
import math

import numpy as np
import pytest

from pavesearch.search import Mask, Space
from pavesearch.search.registry import create_optimizer

LOWER, UPPER = np.array([-3.0, 1.0, -10.0]), np.array([5.0, 4.0, -2.0])
SPAN, D, T = UPPER - LOWER, 3, 16
TARGET = np.array([1.0, 2.0, -7.0])


def objective(x):
    return ((np.asarray(x) - TARGET) ** 2).sum(-1)


class Run:
    """What every loop needs: the generator, the incumbent, and a record of the points evaluated."""

    def __init__(self, n):
        self.n, self.rng, self.generations = n, np.random.default_rng(7), []
        self.g, self.least = None, math.inf

    def evaluate(self, rows):
        x = np.clip(np.array(rows), LOWER, UPPER)
        self.generations.append(x.copy())
        values = objective(x)
        for row, value in zip(x, values, strict=True):
            if value < self.least:
                self.g, self.least = row.copy(), value
        return x, values

    def uniform(self, n=None):
        return LOWER + SPAN * self.rng.random((self.n if n is None else n, D))

    def levy(self, n):
        u, v = self.rng.standard_normal((2, n, D))
        return 0.6965745025576967 * u / abs(v) ** (1 / 1.5)


def ssa(run, invariant=False):
    x, _ = run.evaluate(run.uniform())
    if invariant:
        x[:] = run.g
    for t in range(2, T + 1):
        c2, c3 = run.rng.random((2, run.n // 2, D))
        for i, j in np.ndindex(run.n, D):
            if i >= run.n // 2:
                x[i, j] = (x[i, j] + x[i - 1, j]) / 2
                continue
            step = 2 * math.exp(-((4 * t / T) ** 2)) * (SPAN[j] * c2[i, j] + LOWER[j])
            if invariant:
                step = math.exp(-((3 * t / T) ** 2)) * SPAN[j] / 2 * c2[i, j] ** 3
            x[i, j] = run.g[j] + step if c3[i, j] < 0.5 else run.g[j] - step
        x, _ = run.evaluate(x)


def woa(run, invariant=False):
    x, _ = run.evaluate(run.uniform())
    for t in range(T - 1):
        r1, r2, r3 = np.broadcast_to(run.rng.random((3, run.n, D if invariant else 1)), (3, run.n, D))
        p = run.rng.random(run.n)
        a, c, turn = (2 - 2 * t / T) * (2 * r1 - 1), 2 * r2, 1 + (-1 - t / T - 1) * r3
        explorers = [i for i in range(run.n) if p[i] < 0.5 and abs(a[i, 0]) >= 1]
        donors = dict(zip(explorers, run.rng.integers(run.n, size=(len(explorers), D)), strict=True))
        for i, j in np.ndindex(run.n, D):
            if p[i] >= 0.5:
                spiral = math.exp(turn[i, j]) * math.cos(2 * math.pi * turn[i, j])
                x[i, j] = run.g[j] + abs(run.g[j] - x[i, j]) * spiral
                continue
            target = x[donors[i][j], j] if i in donors else run.g[j]
            distance = c[i, j] * target - x[i, j]
            if invariant:
                distance = target - x[i, j] + (c[i, j] - 1) ** 5 * SPAN[j] / 2 / 1000 ** ((t + 1) / T)
            x[i, j] = target - a[i, j] * abs(distance)
        x, _ = run.evaluate(x)


def best_first(x, values):
    order = sorted(range(len(x)), key=values.__getitem__)
    return x[order], values[order]


def winners(x, values, rivals, rival_values):
    for i in range(len(x)):
        if rival_values[i] < values[i]:
            x[i], values[i] = rivals[i], rival_values[i]
    return x, values


def heoa_exploration(run, x, s, invariant):
    r, flight = run.rng.random((run.n, D if invariant else 1)), run.levy(run.n)
    f = SPAN[0] / 1000
    for i in range(run.n):
        base = s * run.g + (x[i].mean() - run.g) * math.floor(r[i, 0] / f) * f
        if invariant:
            base = run.g + r[i] * (x.mean(0) - x[i])
        yield base + 0.2 * s * (x[i] - run.g) * flight[i]


def heoa_development(run, x, progress, invariant):
    omega = 0.2 * math.cos(math.pi * (1 - progress) / 2)
    share, followers = math.floor(0.4 * run.n + 0.5), math.floor(0.1 * run.n + 0.5)
    n, contracting = run.rng.standard_normal(run.n), run.rng.random() < 0.6
    origin = run.g if invariant else 0

    def noise(i):
        return n[i] * 0.2 / 1000 ** ((progress - 0.25) / 0.75) * SPAN * run.rng.standard_normal(D)

    for i in range(run.n):
        if i < share and contracting:
            exponent = -progress * n[i] / (1 - run.rng.random())
            yield origin + omega * (x[i] - origin) * math.exp(min(exponent, 50))
        elif i < share:
            yield origin + omega * (x[i] - origin) + (noise(i) if invariant else n[i])
        elif i < 2 * share:
            yield run.g + noise(i) if invariant else n[i] * np.exp((x[-1] - x[i]) / (i + 1) ** 2)
        elif i < 2 * share + followers:
            yield x[i] + omega * run.rng.random(D) * (x[0] - x[i])
        else:
            yield run.g + n[i] * (run.g - x[i])


def heoa(run, opposition=False, invariant=False, jump=0):
    if opposition:
        x = run.uniform()
        x, values = run.evaluate([*x, *(LOWER + UPPER - x)])
        x, values = best_first(*winners(x[: run.n], values[: run.n], x[run.n :], values[run.n :]))
    else:
        r = run.rng.random((run.n, D))
        x, values = best_first(*run.evaluate(LOWER + SPAN * 4 * r * (1 - r)))
    horizon = T - 1 - opposition
    while (t := len(run.generations)) <= horizon:
        if t <= horizon / 4:
            moved = heoa_exploration(run, x, 1 - t / horizon, invariant)
        else:
            moved = heoa_development(run, x, t / horizon, invariant)
        x, values = best_first(*run.evaluate(list(moved)))
        if jump and run.rng.random() < jump:
            x, values = best_first(*winners(x, values, *run.evaluate(LOWER + UPPER - x)))


def hho(run):
    x, values = run.evaluate(run.uniform())
    while (spent := sum(map(len, run.generations))) < run.n * T:
        r_energy, r_jump, q, r1, r2 = run.rng.random((5, run.n))
        k, g, moved, divers = run.rng.integers(run.n, size=run.n), run.g, [], []
        for i in range(run.n):
            e, leap = 2 * (2 * r_energy[i] - 1) * (1 - spent / (run.n * T)), 2 * (1 - r_jump[i])
            if abs(e) >= 1 and q[i] >= 0.5:
                moved.append(x[k[i]] - r1[i] * abs(x[k[i]] - 2 * r2[i] * x[i]))
            elif abs(e) >= 1:
                moved.append(g - x.mean(0) - r1[i] * (LOWER + r2[i] * SPAN))
            elif q[i] >= 0.5:
                moved.append(g - x[i] - e * abs(leap * g - x[i]) if abs(e) >= 0.5 else g - e * abs(g - x[i]))
            else:
                moved.append(g - e * abs(leap * g - (x[i] if abs(e) >= 0.5 else x.mean(0))))
                divers.append(i)
        y, y_values = run.evaluate(moved)
        missed = [i for i in divers if y_values[i] >= values[i]]
        for i in set(range(run.n)) - set(missed):
            x[i], values[i] = y[i], y_values[i]
        if missed:
            z = y[missed] + run.rng.random((len(missed), D)) * 0.01 * run.levy(len(missed))
            x[missed], values[missed] = winners(x[missed], values[missed], *run.evaluate(z))


def gsk(run):
    x, values = run.evaluate(run.uniform())
    n, group = run.n, max(math.floor(0.1 * run.n + 0.5), 1)
    for t in range(1, T):
        x, values = best_first(x, values)
        pick, (top, bottom) = run.rng.integers(n - 3, size=n), run.rng.integers(group, size=(2, n))
        middle, (r_stage, r_change) = run.rng.integers(group, n - group, size=n), run.rng.random((2, n, D))
        moved = x.copy()
        for i, j in np.ndindex(n, D):
            if r_stage[i, j] < math.ceil(D * (1 - t / T) ** 10) / D:
                better, worse = {0: (1, 2), n - 1: (n - 3, n - 2)}.get(i, (i - 1, i + 1))
                peer = [k for k in range(n) if k not in (i, better, worse)][pick[i]]
            else:
                better, worse, peer = top[i], n - 1 - bottom[i], middle[i]
            gain = x[peer, j] - x[i, j] if values[i] > values[peer] else x[i, j] - x[peer, j]
            if r_change[i, j] < 0.9:
                moved[i, j] += 0.5 * (x[better, j] - x[worse, j] + gain)
        x, values = winners(x, values, *run.evaluate(moved))


def chio(run, rate=0.6, max_age=2):
    x, values = run.evaluate(run.uniform())
    status, age = ["infected"] + ["susceptible"] * (run.n - 1), [0] * run.n
    for _ in range(1, T):
        r_contact, r_donor, r_step = run.rng.random((3, run.n, D))
        moved, exposed = x.copy(), set()
        for i, j in np.ndindex(run.n, D):
            kind = dict(enumerate(["infected", "susceptible", "immune"])).get(int(3 * r_contact[i, j] / rate))
            if group := [k for k in range(run.n) if status[k] == kind]:
                k = (
                    min(group, key=values.__getitem__)
                    if kind == "immune"
                    else group[int(r_donor[i, j] * len(group))]
                )
                moved[i, j] += r_step[i, j] * (x[i, j] - x[k, j])
                exposed |= {i} if kind == "infected" else set()
        dead = [i for i in range(run.n) if status[i] == "infected" and age[i] >= max_age]
        moved[dead] = run.uniform(len(dead))
        moved, new = run.evaluate(moved)
        for i in range(run.n):
            if new[i] < values[i] or i in dead:
                x[i], values[i] = moved[i], new[i]
            elif status[i] == "infected":
                age[i] += 1
        for i in range(run.n):
            if i in dead:
                status[i], age[i] = "susceptible", 0
            elif status[i] == "susceptible" and i in exposed and new[i] < values.mean():
                status[i], age[i] = "infected", 1
            elif status[i] == "infected" and new[i] > values.mean():
                status[i], age[i] = "immune", 0


def lfd(run):
    x, _ = run.evaluate(run.uniform())
    for _ in range(1, T):
        (r_sign, r), k = run.rng.random((2, run.n)), run.rng.integers(run.n, size=run.n)
        r_flight, flight, moved = run.rng.random((run.n, D)), run.levy(run.n), []
        for i in range(run.n):
            near = [x[j] for j in range(run.n) if j != i and math.dist(x[i], x[j]) < 2]
            crowd = sum((0.1 if r_sign[i] < 0.5 else -0.1) * other / len(near) for other in near)
            v = run.g + 10 * crowd + 5e-5 * r[i] * ((run.g + 0.005 * x[k[i]]) / 2 - x[i])
            moved.append(v + 0.01 * r_flight[i] * flight[i] * (v - run.g))
        x, _ = run.evaluate(moved)


LOOPS = {
    "ssa": ssa,
    "ssa-invariant": lambda run: ssa(run, invariant=True),
    "woa": woa,
    "woa-invariant": lambda run: woa(run, invariant=True),
    "heoa": heoa,
    "aheo": lambda run: heoa(run, opposition=True),
    "aheo:jump=0.4": lambda run: heoa(run, opposition=True, jump=0.4),
    "aheo-invariant": lambda run: heoa(run, opposition=True, invariant=True),
    "hho": hho,
    "gsk": gsk,
    "chio:rate=0.6,max_age=2": chio,
    "lfd": lfd,
}


@pytest.mark.parametrize(("spec", "n"), [*((spec, n) for spec in LOOPS for n in (5, 18)), ("ssa", 301)])
def test_the_whole_run_equals_the_loop(spec, n):
    LOOPS[spec](run := Run(n))
    optimizer = create_optimizer(spec, lower=LOWER, upper=UPPER, budget=n * T, seed=7, population=n)
    proposed = []
    while len(positions := optimizer.ask()):
        proposed.append(positions.copy())
        optimizer.tell(objective(positions))
    np.testing.assert_allclose(np.concatenate(proposed), np.concatenate(run.generations)[: n * T], atol=1e-8)


def test_sigmoid_bits_are_drawn_from_the_unclipped_move_and_become_the_position():
    space = Space({"mask": Mask(200, transfer="sigmoid")})
    woa = create_optimizer("woa", lower=space.lower, upper=space.upper, space=space, budget=400, seed=0)
    first = woa.ask()
    assert set(first.flat) == {0, 1} and first.mean() == pytest.approx(0.5, abs=0.03)
    woa.tell(first.sum(axis=1))
    twin = copy.deepcopy(woa)
    v = twin.move()
    assert v.min() < 0 and v.max() > 1
    bits = twin.rng.random(v.shape) < 1 / (1 + np.exp(-v))
    np.testing.assert_array_equal(woa.ask(), bits)
    woa.tell(bits.sum(axis=1))
    np.testing.assert_array_equal(woa.positions, bits)
