"""One epoch of backpropagation with Adam (Kingma and Ba 2015), compiled because the batches are small.

All weights lie in one float32 vector. Layer by layer it holds an (inputs, outputs) matrix, then the biases.
"""

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401 - behind np.dot here; loaded now, so that thread limits reach it

from pavesearch.models.vectorised import compiled, exp

RELU, TANH, LOGISTIC = range(3)
_BETA1, _BETA2 = 0.9, 0.999
# Smaller numbers would decay into denormals, which many processors handle a hundred times slower.
_TINY = np.float32(1e-15)
_ZERO, _ONE = np.float32(0), np.float32(1)


@compiled
def _matrix(flat: np.ndarray, start: int, rows: int, columns: int) -> np.ndarray:
    return flat[start : start + rows * columns].reshape(rows, columns)


@compiled
def _activate(values: np.ndarray, activation: int) -> None:
    if activation == RELU:
        for t in range(len(values)):
            values[t] = values[t] if values[t] > 0 else _ZERO
    else:
        scale = 2.0 if activation == TANH else 1.0  # tanh(v) = 2 logistic(2v) - 1
        for t in range(len(values)):
            values[t] = scale / (1 + exp(-scale * max(values[t], -20.0))) - (scale - 1)


@compiled
def _apply_slope(errors: np.ndarray, outputs: np.ndarray, activation: int) -> None:
    if activation == RELU:
        for t in range(len(errors)):
            errors[t] = errors[t] if outputs[t] > 0 else _ZERO
    else:
        low = _ONE if activation == TANH else _ZERO
        for t in range(len(errors)):
            errors[t] *= (outputs[t] + low) * (_ONE - outputs[t])


@compiled
def _output_errors(
    outputs: np.ndarray,
    errors: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    mse: bool,
) -> float:
    """Write the batch's mean loss's gradient by the outputs into `errors`; return the summed loss."""
    count, classes = outputs.shape
    loss = 0.0
    for r in range(count):
        label, weight = labels[rows[r]], weights[rows[r]]
        if mse:
            for k in range(classes):
                gap = outputs[r, k] - (k == label)
                errors[r, k] = gap * 2 * weight / (classes * count)
                loss += weight * gap * gap / classes
        else:
            top, total = outputs[r, 0], 0.0
            for k in range(classes):
                top = max(top, outputs[r, k])
            for k in range(classes):
                errors[r, k] = exp(max(outputs[r, k] - top, -25.0))
                total += errors[r, k]
            for k in range(classes):
                errors[r, k] = (errors[r, k] * (1 / total) - (k == label)) * (weight / count)
            loss += weight * (np.log(total) + top - outputs[r, label])
    return loss


@compiled
def _adam(theta: np.ndarray, gradient: np.ndarray, moments: np.ndarray, rate: float, step: int) -> None:
    size = np.float32(rate * np.sqrt(1 - _BETA2 ** float(step)) / (1 - _BETA1 ** float(step)))
    first, second = moments[0], moments[1]
    for t in range(len(theta)):
        g = gradient[t] if abs(gradient[t]) > _TINY else _TINY
        first[t] = m = first[t] + np.float32(1 - _BETA1) * (g - first[t])
        second[t] = v = second[t] + np.float32(1 - _BETA2) * (g * g - second[t])
        theta[t] -= size * m / (np.sqrt(v) + np.float32(1e-8))


@compiled
def run_epoch(
    x: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    widths: np.ndarray,
    theta: np.ndarray,
    moments: np.ndarray,
    steps_done: int,
    batch: int,
    activation: int,
    mse: bool,
    rate: float,
    l2: float,
) -> float:
    """Update `theta` and `moments` on the rows in `order`. Returns the mean loss, without the L2 term."""
    layers, cells = len(widths) - 1, 0
    for width in widths:
        cells += width * batch
    values, errors = np.empty(cells, np.float32), np.empty(cells, np.float32)  # layer after layer
    gradient = np.empty(len(theta), np.float32)
    loss = 0.0
    for start in range(0, len(order), batch):
        rows = order[start : start + batch]
        count = len(rows)
        inputs = _matrix(values, 0, count, widths[0])
        for r in range(count):
            row = x[rows[r]]
            for c in range(len(row)):
                inputs[r, c] = row[c]

        at = cell = 0  # where this layer's weights and its inputs begin
        for layer in range(layers):
            fan_in, fan_out = widths[layer], widths[layer + 1]
            cell += count * fan_in
            outputs, biases = _matrix(values, cell, count, fan_out), theta[at + fan_in * fan_out :]
            np.dot(inputs, _matrix(theta, at, fan_in, fan_out), outputs)
            for r in range(count):
                for c in range(fan_out):
                    outputs[r, c] += biases[c]
            if layer < layers - 1:
                _activate(values[cell : cell + count * fan_out], activation)
            inputs, at = outputs, at + (fan_in + 1) * fan_out

        loss += _output_errors(
            inputs, _matrix(errors, cell, count, widths[layers]), rows, labels, weights, mse
        )

        for layer in range(layers - 1, -1, -1):
            fan_in, fan_out = widths[layer], widths[layer + 1]
            after, at = _matrix(errors, cell, count, fan_out), at - (fan_in + 1) * fan_out
            cell -= count * fan_in
            np.dot(_matrix(values, cell, count, fan_in).T, after, _matrix(gradient, at, fan_in, fan_out))
            own, slopes, decay = theta[at:], gradient[at:], np.float32(l2 / count)
            for t in range(fan_in * fan_out):
                slopes[t] += decay * own[t]
            biases = gradient[at + fan_in * fan_out :]
            for c in range(fan_out):
                biases[c] = 0
            for r in range(count):
                for c in range(fan_out):
                    biases[c] += after[r, c]
            if layer:
                np.dot(after, _matrix(theta, at, fan_in, fan_out).T, _matrix(errors, cell, count, fan_in))
                _apply_slope(errors[cell : cell + count * fan_in], values[cell:], activation)

        steps_done += 1
        _adam(theta, gradient, moments, rate, steps_done)
    return loss / len(order)
