"""Sequential minimal optimisation for a two-class RBF machine (Fan, Chen and Lin 2005, JMLR 6).

It picks pairs and stops by the same rules as LIBSVM, but reads distances that all candidates share, and each
pass over the rows is one vector loop. The unknowns are the signed multipliers `beta = y * alpha`, and
`residual = y - K @ beta`. A row's `cost` is its C, negated for the negative class.
"""

from typing import NamedTuple

import numpy as np

from pavesearch.models.vectorised import compiled, exp

TOLERANCE = 1e-3
_BURST = 1000
_ROW_MASK = (1 << 24) - 1
_NO_SLOT = np.int64(-1)  # a plain -1 would make Numba compile its callee twice
_NONE = -(1 << 63) + 1


class Kernel(NamedTuple):
    """One machine's kernel matrix, computed a row at a time on first use."""

    gamma: float
    distances: np.ndarray  # squared, between all of the fold's rows; or empty
    rows: np.ndarray  # the machine's rows in `distances`
    columns: np.ndarray  # without distances: the rows' features, transposed, in a multiple of four columns
    cache: np.ndarray  # (slots, rows), two slots at least


@compiled
def _fill(kernel: Kernel, i: int, out: np.ndarray) -> None:
    gamma, distances, rows, columns, _ = kernel
    if len(distances):
        stored = distances[rows[i]]
        for t in range(len(out)):
            out[t] = stored[rows[t]]
    else:
        for t in range(len(out)):
            out[t] = 0
        for start in range(0, len(columns), 4):
            a, b, c, d = columns[start], columns[start + 1], columns[start + 2], columns[start + 3]
            ai, bi, ci, di = a[i], b[i], c[i], d[i]
            for t in range(len(out)):
                out[t] += ((a[t] - ai) ** 2 + (b[t] - bi) ** 2) + ((c[t] - ci) ** 2 + (d[t] - di) ** 2)
    for t in range(len(out)):
        out[t] = exp(-gamma * out[t])


@compiled
def _slot(kernel: Kernel, book: np.ndarray, i: int, spared: int | np.int64) -> int:
    """Where the cache holds row `i`. A new row replaces the oldest one, unless that is in slot `spared`.

    `book` lists each row's slot, each slot's row, and the next slot to fill.
    """
    if book[1, book[0, i]] != i:
        slots = len(kernel.cache)
        slot = (book[2, 0] + (book[2, 0] == spared)) % slots
        book[0, i], book[1, slot], book[2, 0] = slot, i, (slot + 1) % slots
        _fill(kernel, i, kernel.cache[slot])
    return book[0, i]


@compiled
def _ranked(value: float, row: int) -> int:
    """An integer that sorts as `value` does and ends in `row`: an argmax becomes a max, which vectorises."""
    bits = np.float64(value).view(np.int64)
    return int(((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_ROW_MASK) | row)


@compiled
def _freedom(cost: float, beta: float) -> tuple[bool, bool]:
    """Whether a multiplier can still rise, and fall."""
    return beta < max(cost, 0.0), beta > min(cost, 0.0)


@compiled
def _descend(
    kernel: Kernel,
    book: np.ndarray,
    active: np.ndarray,
    costs: np.ndarray,
    beta: np.ndarray,
    residual: np.ndarray,
    max_steps: int,
) -> int:
    """Improve `beta` a pair at a time and return the steps taken. The arrays after `active` follow it."""
    n, cache = len(active), kernel.cache
    shrunk = n < cache.shape[1]
    can_rise, can_fall = np.empty(n, np.bool_), np.empty(n, np.bool_)
    own_i, own_j = np.empty(n, np.float32), np.empty(n, np.float32)
    first = _NONE
    for t in range(n):
        can_rise[t], can_fall[t] = _freedom(costs[t], beta[t])
        first = max(first, _ranked(residual[t], t) if can_rise[t] else _NONE)

    for steps in range(max_steps):
        if first == _NONE:
            return steps
        i = first & _ROW_MASK
        slot_i, top = _slot(kernel, book, active[i], _NO_SLOT), residual[i]
        kernel_i = cache[slot_i]
        if shrunk:
            for t in range(n):
                own_i[t] = kernel_i[active[t]]
            kernel_i = own_i

        # The partner is the row that promises the largest second-order gain.
        second, violations = _NONE, 0
        for t in range(n):
            gap, curvature = top - residual[t], 2.0 - 2.0 * kernel_i[t]
            gain = gap * gap / (curvature if curvature > 0 else 1e-12)
            second = max(second, _ranked(gain, t) if can_fall[t] & (gap > 0) else _NONE)
            violations += can_fall[t] & (gap >= TOLERANCE)
        if not violations:
            return steps
        j = second & _ROW_MASK
        kernel_j = cache[_slot(kernel, book, active[j], slot_i)]
        if shrunk:
            for t in range(n):
                own_j[t] = kernel_j[active[t]]
            kernel_j = own_j

        ceiling, floor = max(costs[i], 0.0), min(costs[j], 0.0)
        room_i, room_j = ceiling - beta[i], beta[j] - floor
        step = min(min(room_i, room_j), (top - residual[j]) / max(2.0 - 2.0 * kernel_i[j], 1e-12))
        beta[i] = ceiling if step == room_i else beta[i] + step
        beta[j] = floor if step == room_j else beta[j] - step
        can_rise[i], can_fall[i] = beta[i] < ceiling, True
        can_rise[j], can_fall[j] = True, beta[j] > floor

        first = _NONE
        for t in range(n):
            residual[t] = moved = residual[t] - step * (np.float64(kernel_i[t]) - kernel_j[t])
            first = max(first, _ranked(moved, t) if can_rise[t] else _NONE)
    return max_steps


@compiled
def solve(kernel: Kernel, costs: np.ndarray, max_steps: int) -> tuple[np.ndarray, float]:
    """Return `beta` and the bias, optimal to within TOLERANCE unless that takes more than `max_steps`."""
    n = len(costs)
    book, active = np.empty((3, n), np.int64), np.empty(n, np.uint32)
    beta, residual = np.empty(n), np.empty(n)
    own_costs, own_beta, own_residual = np.empty(n), np.empty(n), np.empty(n)
    for t in range(n):
        beta[t], residual[t] = 0.0, 1.0 if costs[t] > 0 else -1.0
        book[0, t], book[1, t], book[2, t] = 0, -1, 0

    while True:
        high, low, margin_sum, on_margin = -np.inf, np.inf, 0.0, 0
        for t in range(n):
            rises, falls = _freedom(costs[t], beta[t])
            high, low = max(high, residual[t]) if rises else high, min(low, residual[t]) if falls else low
            if rises and falls:
                margin_sum, on_margin = margin_sum + residual[t], on_margin + 1
        if high - low < TOLERANCE or max_steps <= 0:
            return beta, margin_sum / on_margin if on_margin else (high + low) / 2

        # Shrinking: once most rows are in no violating pair, a burst of steps leaves those out.
        size = 0
        for t in range(n):
            rises, falls = _freedom(costs[t], beta[t])
            active[size] = t
            size += (rises and residual[t] > low) or (falls and residual[t] < high)
        size = size if 2 * size < n else n
        for s in range(size):
            active[s] = row = active[s] if size < n else s
            own_costs[s], own_beta[s], own_residual[s] = costs[row], beta[row], residual[row]
        burst = min(max_steps, _BURST)
        max_steps -= max(1, _descend(kernel, book, active[:size], own_costs, own_beta, own_residual, burst))

        for s in range(size):
            change, beta[active[s]] = own_beta[s] - beta[active[s]], own_beta[s]
            if size == n:
                residual[s] = own_residual[s]
            elif change:
                kernel_s = kernel.cache[_slot(kernel, book, active[s], _NO_SLOT)]
                for t in range(n):
                    residual[t] -= change * kernel_s[t]
