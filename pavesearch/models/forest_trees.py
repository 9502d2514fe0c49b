"""Growing and reading Gini trees (Breiman 2001) on columns that were ranked into at most 256 bins.

A node counts its rows into bins instead of sorting them, and visits only the bins that it occupies.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from pavesearch.models.vectorised import compiled

BINS = 256
LEAF = -1


@compiled
def bin_columns(columns: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's bin, and each bin's lowest and highest value. `order` sorts each row of `columns`.

    With few enough distinct values each has its own bin; otherwise bins hold about equally many rows.
    """
    count, n = columns.shape
    bins, lows, highs = np.empty((count, n), np.uint8), np.empty((count, BINS)), np.empty((count, BINS))
    for c in range(count):
        values, rows = columns[c], order[c]
        distinct_left = 1
        for rank in range(1, n):
            distinct_left += values[rows[rank]] != values[rows[rank - 1]]
        current, began = -1, 0
        for rank in range(n):
            value = values[rows[rank]]
            if current < 0 or value != highs[c, current]:
                full = (rank - began) * (BINS - current) >= n - began
                if current < 0 or full or distinct_left < BINS - current:
                    current, began = current + 1, rank
                    lows[c, current] = value
                highs[c, current] = value
                distinct_left -= 1
            bins[c, rows[rank]] = current
    return bins, lows, highs


@compiled
def _best_cut(
    bins: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    draws: np.ndarray,
    totals: np.ndarray,
    min_leaf: int,
    counts: np.ndarray,
    sums: np.ndarray,
) -> tuple[float, int, int]:
    """One column's best purity and the occupied bins on either side of that cut.

    Purity is Σ count² / size over both sides, which rises as Gini impurity falls. It is 0 if no cut is
    allowed, and -1 if the column is constant here. `counts` is scratch space, all zero before and after.
    """
    classes = len(totals)
    word0 = word1 = word2 = word3 = 0
    for t in range(len(rows)):
        held = bins[rows[t]]
        counts[held, labels[t]] += draws[t]
        bit, word = 1 << (held & 63), held >> 6
        word0 |= bit if word == 0 else 0
        word1 |= bit if word == 1 else 0
        word2 |= bit if word == 2 else 0
        word3 |= bit if word == 3 else 0
    size = 0
    for k in range(classes):
        sums[k] = 0
        size += totals[k]

    best, below, above = -1.0, 0, 0
    previous, left, left_squares, right_squares = -1, 0, 0, 0
    for word, occupied in enumerate((word0, word1, word2, word3)):
        while occupied:
            held = 64 * word + trailing_zeros(occupied)  # type: ignore[call-arg]
            occupied &= occupied - 1
            if left:
                right = size - left
                purity = (float(left_squares) * right + float(right_squares) * left) / (left * right)
                purity = purity if min(left, right) >= min_leaf else 0.0
                if purity > best:
                    best, below, above = purity, previous, held
            previous, left, left_squares, right_squares = held, 0, 0, 0
            for k in range(classes):
                sums[k] = total = sums[k] + counts[held, k]
                counts[held, k] = 0
                left += total
                left_squares += total * total
                right_squares += (totals[k] - total) * (totals[k] - total)
    return best, below, above


@compiled
def grow(
    bins: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    all_labels: np.ndarray,
    all_draws: np.ndarray,
    classes: int,
    tried: int,
    max_depth: int,
    min_leaf: int,
    state: np.uint64,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One tree on a bootstrap sample that drew each row `all_draws` times, trying `tried` columns a node.

    Returns, per node, its column (or LEAF), threshold, left child (the right one follows) and class shares.
    """
    rows, labels = np.empty(len(all_draws), np.uint32), np.empty(len(all_draws), np.uint32)
    draws, n = np.empty(len(all_draws), np.uint32), 0
    for row in range(len(all_draws)):
        rows[n], labels[n], draws[n] = row, all_labels[row], all_draws[row]
        n += all_draws[row] > 0
    column, threshold, child = np.empty(2 * n, np.int32), np.empty(2 * n), np.empty(2 * n, np.int32)
    shares, spans = np.empty((2 * n, classes), np.float32), np.empty((2 * n, 3), np.int64)
    counts, sums, totals = (
        np.zeros((BINS, classes), np.int32),
        np.empty(classes, np.int64),
        np.empty(classes, np.int64),
    )
    candidates = np.arange(len(bins))

    spans[0, 0], spans[0, 1], spans[0, 2] = 0, n, 0
    node, nodes = -1, 1
    while node + 1 < nodes:
        node += 1
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        size = largest = 0
        for k in range(classes):
            totals[k] = 0
        for t in range(start, stop):
            totals[labels[t]] += draws[t]
            size += draws[t]
        for k in range(classes):
            shares[node, k], largest = totals[k] / size, max(largest, totals[k])
        column[node], threshold[node], child[node] = LEAF, 0.0, 0
        if largest == size or depth == max_depth or size < 2 * min_leaf:
            continue

        best, cut, varied = 0.0, 0, 0
        own_rows, own_labels, own_draws = rows[start:stop], labels[start:stop], draws[start:stop]
        for drawn in range(len(bins)):
            # Columns are drawn without replacement, by Knuth's linear congruential generator.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            pick = drawn + ((np.int64(state >> np.uint64(33)) * (len(bins) - drawn)) >> 31)
            c = candidates[pick]
            candidates[pick], candidates[drawn] = candidates[drawn], c
            purity, below, above = _best_cut(
                bins[c], own_rows, own_labels, own_draws, totals, min_leaf, counts, sums
            )
            if purity > best:
                best, cut = purity, below
                column[node], threshold[node] = c, (highs[c, below] + lows[c, above]) / 2
            varied += purity >= 0
            if varied == tried:
                break
        if column[node] == LEAF:
            continue

        middle = start
        for t in range(start, stop):
            goes_left = bins[column[node], rows[t]] <= cut
            rows[t], rows[middle] = rows[middle], rows[t]
            labels[t], labels[middle] = labels[middle], labels[t]
            draws[t], draws[middle] = draws[middle], draws[t]
            middle += goes_left
        child[node] = nodes
        spans[nodes, 0], spans[nodes, 1], spans[nodes, 2] = start, middle, depth + 1
        spans[nodes + 1, 0], spans[nodes + 1, 1], spans[nodes + 1, 2] = middle, stop, depth + 1
        nodes += 2
    return column[:nodes].copy(), threshold[:nodes].copy(), child[:nodes].copy(), shares[:nodes].copy()


@compiled
def vote(
    x: np.ndarray,
    roots: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """The sum over trees of the class shares in each row's leaf. Children count from their tree's root."""
    votes = np.zeros((len(x), shares.shape[1]))
    for root in roots:
        for row in range(len(x)):
            node = root
            while column[node] != LEAF:
                node = root + child[node] + (x[row, column[node]] > threshold[node])
            for k in range(shares.shape[1]):
                votes[row, k] += shares[node, k]
    return votes
