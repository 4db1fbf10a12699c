"""The fused CPU kernel for the RDAE. `trainables.rdae.module` is the definition that it is tested against.

Half or more of the ReLU units are usually off for a whole minibatch. They add nothing to any sum and get no
gradient, so every product runs over the live rows only. `autoencoder_layout` names the buffers.
"""

from typing import Any

from aerotune.kernels.autoencoder_layers import LATENT, OUTPUT, SHORTCUT
from aerotune.kernels.cpu.autoencoder_layout import Scratch, Weights
from aerotune.kernels.cpu.optimisers import update
from aerotune.kernels.optimiser import Optimiser
from aerotune.vectors.jit import entry_point, piece
from aerotune.vectors.lanes import (
    LANES,
    REGISTER,
    any_nonzero,
    fill,
    fill_register,
    flush_denormals,
    fma,
    load,
    load_register,
    maximum,
    sigmoid,
    store,
    totals,
    where_positive,
)


@piece
def _apply(weights: Any, source: Any, live: Any, out: Any, samples: int) -> None:
    """A layer before its activation, four outputs at a time."""
    for unit in range(0, weights.shape[1], 4):
        for lane in range(0, samples, LANES):
            a = b = c = d = fill(0)
            for row in live:
                values, w = load(source, (row, lane)), weights[row, unit:]
                a, b = fma(w[0], values, a), fma(w[1], values, b)
                c, d = fma(w[2], values, c), fma(w[3], values, d)
            store(out, (unit + 1, lane), a)
            store(out, (unit + 2, lane), b)
            store(out, (unit + 3, lane), c)
            store(out, (unit + 4, lane), d)


@piece
def _rectify(values: Any, width: int, samples: int, live: Any) -> int:
    """ReLU in place. Lists the rows that are left, and returns their number."""
    count = 1
    for row in range(1, width + 1):
        total = fill(0)
        for lane in range(0, samples, LANES):
            rectified = maximum(load(values, (row, lane)), 0)
            store(values, (row, lane), rectified)
            total = total + rectified
        live[count] = row
        count += any_nonzero(total)
    return count


@piece
def _forward(weights: Weights, scratch: Scratch, x: Any, rows: Any) -> None:
    values, logits, samples = scratch.values, scratch.logits, len(rows)
    live, counts = scratch.live, scratch.live_counts
    # Spare lanes repeat the last sample.
    for sample in range(-(-samples // LANES) * LANES):
        row = rows[min(sample, samples - 1)]
        for feature in range(x.shape[1]):
            values[0, 1 + feature, sample] = x[row, feature]
    for layer in range(1, OUTPUT + 1):
        out = values[layer]
        _apply(weights.layers[layer - 1], values[layer - 1], live[layer - 1, : counts[layer - 1]], out, samples)
        if layer == LATENT:
            _apply(weights.layers[SHORTCUT], values[0], live[0, : counts[0]], logits, samples)
            for lane in range(0, samples, LANES):
                logit = load(out, (1, lane)) + load(logits, (1, lane))
                store(logits, (1, lane), logit)
                store(out, (1, lane), sigmoid(logit))
        elif layer < OUTPUT:
            counts[layer] = _rectify(out, scratch.widths[layer], samples, live[layer])


@piece
def _four(rows: Any, first: int) -> tuple[int, int, int, int]:
    """Past the end the last row repeats, so its result is merely stored again."""
    last = len(rows) - 1
    return rows[first], rows[min(first + 1, last)], rows[min(first + 2, last)], rows[min(first + 3, last)]


@piece
def _weight_gradient(gradient: Any, source: Any, inputs: Any, slopes: Any, outputs: Any, samples: int) -> None:
    """For four inputs and two outputs at a time."""
    for first in range(0, len(inputs), 4):
        i0, i1, i2, i3 = _four(inputs, first)
        for second in range(0, len(outputs), 2):
            left, right = outputs[second], outputs[min(second + 1, len(outputs) - 1)]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = fill_register(0)
            for lane in range(0, samples, REGISTER):
                a, b = load_register(slopes, (left, lane)), load_register(slopes, (right, lane))
                v0, v1 = load_register(source, (i0, lane)), load_register(source, (i1, lane))
                v2, v3 = load_register(source, (i2, lane)), load_register(source, (i3, lane))
                a0, a1, a2, a3 = fma(a, v0, a0), fma(a, v1, a1), fma(a, v2, a2), fma(a, v3, a3)
                b0, b1, b2, b3 = fma(b, v0, b0), fma(b, v1, b1), fma(b, v2, b2), fma(b, v3, b3)
            sums, u, v = totals((a0, a1, a2, a3, b0, b1, b2, b3)), left - 1, right - 1
            gradient[i0, u], gradient[i1, u], gradient[i2, u], gradient[i3, u] = sums[:4]
            gradient[i0, v], gradient[i1, v], gradient[i2, v], gradient[i3, v] = sums[4:]


@piece
def _carry_back(weights: Any, slopes: Any, outputs: Any, out: Any, inputs: Any, samples: int) -> None:
    """From the gradient of a layer's outputs to that of its inputs, four at a time."""
    for first in range(0, len(inputs), 4):
        i0, i1, i2, i3 = _four(inputs, first)
        w0, w1, w2, w3 = weights[i0], weights[i1], weights[i2], weights[i3]
        for lane in range(0, samples, LANES):
            a = b = c = d = fill(0)
            for row in outputs:
                slope, unit = load(slopes, (row, lane)), max(0, row - 1)
                a, b = fma(w0[unit], slope, a), fma(w1[unit], slope, b)
                c, d = fma(w2[unit], slope, c), fma(w3[unit], slope, d)
            store(out, (i0, lane), a)
            store(out, (i1, lane), b)
            store(out, (i2, lane), c)
            store(out, (i3, lane), d)


@piece
def _squared_error(scratch: Scratch, samples: int) -> float:
    """Its mean, with its gradient left among the slopes."""
    values, slopes, features = scratch.values, scratch.slopes[OUTPUT % 2], scratch.widths[0]
    share, squares = 2 / (samples * features), fill(0)
    for row in range(1, features + 1):
        for lane in range(0, samples, LANES):
            store(slopes, (row, lane), load(values, (OUTPUT, row, lane)) - load(values, (0, row, lane)))
        for spare in range(samples, -(-samples // LANES) * LANES):
            slopes[row, spare] = 0
        for lane in range(0, samples, LANES):
            error = load(slopes, (row, lane))
            squares = fma(error, error, squares)
            store(slopes, (row, lane), error * share)
    return totals((squares,))[0] * share / 2  # type: ignore[no-any-return]


@piece
def _backward(weights: Weights, gradient: Weights, scratch: Scratch, samples: int) -> None:
    live, counts = scratch.live, scratch.live_counts
    for at in range(len(gradient.flat)):
        gradient.flat[at] = 0
    for layer in range(OUTPUT - 1, -1, -1):
        source, own, following = scratch.values[layer], scratch.slopes[layer % 2], scratch.slopes[1 - layer % 2]
        inputs, outputs = live[layer, : counts[layer]], live[layer + 1, 1 : counts[layer + 1]]
        _weight_gradient(gradient.layers[layer], source, inputs, following, outputs, samples)
        if layer + 1 == LATENT and scratch.shortcut:
            _weight_gradient(
                gradient.layers[SHORTCUT], scratch.values[0], live[0, : counts[0]], following, outputs, samples
            )
        if layer:
            _carry_back(weights.layers[layer], following, outputs, own, inputs[1:], samples)
            for row in inputs[1:]:
                for lane in range(0, samples, LANES):
                    value, slope = load(source, (row, lane)), load(own, (row, lane))
                    slope = slope * value * (1 - value) if layer == LATENT else where_positive(value, slope)
                    store(own, (row, lane), slope)


@entry_point
def train_epoch(
    weights: Weights,
    gradient: Weights,
    means: Any,
    squares: Any,
    scratch: Scratch,
    x: Any,
    order: Any,
    batch_size: int,
    optimiser: Optimiser,
    steps_before: int,
) -> float:
    """Train in place on the rows of `x` [N, F] in `order`. Returns their mean loss."""
    was_flushing = flush_denormals(True)
    total, step = 0.0, steps_before
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        _forward(weights, scratch, x, rows)
        total += len(rows) * _squared_error(scratch, len(rows))
        _backward(weights, gradient, scratch, len(rows))
        step += 1
        update(optimiser, step, weights.flat, gradient.flat, means, squares)
    flush_denormals(was_flushing)
    return total / len(order)


@entry_point
def encode(weights: Weights, scratch: Scratch, x: Any, rows: Any, out: Any) -> None:
    """Write each row's latent, before its sigmoid, and its reconstruction error into `out` [rows, 2]."""
    batch_size, values = scratch.values.shape[2], scratch.values
    for start in range(0, len(rows), batch_size):
        some = rows[start : start + batch_size]
        _forward(weights, scratch, x, some)
        for sample in range(len(some)):
            total = 0.0
            for row in range(1, x.shape[1] + 1):
                total += (values[OUTPUT, row, sample] - values[0, row, sample]) ** 2
            out[start + sample, 0], out[start + sample, 1] = scratch.logits[1, sample], total / x.shape[1]
