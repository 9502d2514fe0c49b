"""Sequential minimal optimisation for a two-class RBF machine (Fan, Chen and Lin 2005, JMLR 6).

It picks the same pairs and stops by the same rule as LIBSVM, but reads distances that all candidates share,
and each pass over the rows is one vector loop. The unknowns are the signed multipliers `beta = y * alpha`,
and `residual = y - K @ beta`.
"""

import numpy as np

from pavesearch.models.vectorised import compiled, exp

TOLERANCE = 1e-3
KERNEL_CACHE_BYTES = 128 << 20
_ROW_MASK = (1 << 24) - 1
_NONE = -(1 << 63) + 1


@compiled
def _ranked(value: float, row: int) -> int:
    """An integer that sorts as `value` does and ends in `row`: an argmax becomes a max, which vectorises."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_ROW_MASK) | row


@compiled
def _kernel_row(
    distances: np.ndarray, rows: np.ndarray, columns: np.ndarray, i: int, gamma: float, out: np.ndarray
) -> None:
    if len(distances):
        stored = distances[rows[i]]
        for t in range(len(out)):
            out[t] = stored[rows[t]]
    else:
        for t in range(len(out)):
            out[t] = 0
        for c in range(len(columns)):
            column, centre = columns[c], columns[c, i]
            for t in range(len(out)):
                gap = column[t] - centre
                out[t] += gap * gap
    for t in range(len(out)):
        out[t] = exp(-gamma * out[t])


@compiled
def solve(
    distances: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    costs: np.ndarray,
    gamma: float,
    max_steps: int,
    cached_rows: int,
) -> tuple[np.ndarray, float]:
    """Return `beta` and the bias. `costs` holds each row's C, negated for the negative class.

    Squared distances come from `distances[rows][:, rows]`, or, if that is empty, from `columns`: the
    rows' features, transposed. At most `cached_rows` rows of the kernel are kept, two at least.
    """
    n = len(rows)
    beta, residual = np.empty(n), np.empty(n)
    can_rise, can_fall = np.empty(n, np.bool_), np.empty(n, np.bool_)
    kernel = np.empty((cached_rows, n), np.float32)
    slot_of, owner = np.empty(n, np.int64), np.empty(n, np.int64)
    first = _NONE
    for t in range(n):
        beta[t], residual[t] = 0.0, 1.0 if costs[t] > 0 else -1.0
        can_rise[t], can_fall[t] = costs[t] > 0, costs[t] < 0
        slot_of[t], owner[t] = 0, -1
        first = max(first, _ranked(residual[t], t))

    free_slot = 0
    for _ in range(max_steps):
        if first == _NONE:
            break
        i = first & _ROW_MASK
        if owner[slot_of[i]] != i:
            slot_of[i], owner[free_slot] = free_slot, i
            _kernel_row(distances, rows, columns, i, gamma, kernel[free_slot])
            free_slot = (free_slot + 1) % cached_rows
        kernel_i, top = kernel[slot_of[i]], residual[i]

        # The partner is the row that promises the largest second-order gain.
        second, violations = _NONE, 0
        for t in range(n):
            gap, curvature = top - residual[t], 2.0 - 2.0 * kernel_i[t]
            gain = gap * gap / (curvature if curvature > 0 else 1e-12)
            second = max(second, _ranked(gain, t) if can_fall[t] & (gap > 0) else _NONE)
            violations += can_fall[t] & (gap >= TOLERANCE)
        if not violations:
            break
        j = second & _ROW_MASK
        if owner[slot_of[j]] != j:
            if free_slot == slot_of[i]:
                free_slot = (free_slot + 1) % cached_rows
            slot_of[j], owner[free_slot] = free_slot, j
            _kernel_row(distances, rows, columns, j, gamma, kernel[free_slot])
            free_slot = (free_slot + 1) % cached_rows
        kernel_j = kernel[slot_of[j]]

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
    return beta, _bias(residual, can_rise, can_fall)


@compiled
def _bias(residual: np.ndarray, can_rise: np.ndarray, can_fall: np.ndarray) -> float:
    """The mean residual of the rows on the margin; without any, the middle of what the others allow."""
    total, count, low, high = 0.0, 0, -np.inf, np.inf
    for t in range(len(residual)):
        if can_rise[t] and can_fall[t]:
            total, count = total + residual[t], count + 1
        elif can_rise[t]:
            low = max(low, residual[t])
        else:
            high = min(high, residual[t])
    return total / count if count else (low + high) / 2
