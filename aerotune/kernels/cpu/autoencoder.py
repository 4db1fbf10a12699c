"""The fused CPU kernel for the RDAE. `trainables.rdae.module` is the definition that it is tested against.

A layer's values are [samples, units], with lanes across the units. A column of ones follows the last
unit, so a bias is one more row of weights. Layers 0 to 2 encode, 3 to 5 decode, and 6 is the shortcut.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.kernels.cpu.jit import entry_point, piece
from aerotune.kernels.cpu.lanes import LANES, fill, flush_denormals, fma, load, maximum, store, where_positive
from aerotune.kernels.cpu.memory import aligned_zeros, round_up
from aerotune.kernels.cpu.optimisers import update
from aerotune.kernels.optimiser import Optimiser

_LATENT, _OUTPUT, _SHORTCUT = 3, 6, 6
_ROWS = 4  # of a product, computed together
_NAMES = ("encoder.0", "encoder.2", "encoder.4", "decoder.0", "decoder.2", "decoder.4", "shortcut")


class Weights(NamedTuple):
    flat: Floats
    layers: tuple[Floats, ...]  # views, each [inputs + 1, outputs]


class Scratch(NamedTuple):
    widths: tuple[int, ...]
    shortcut: bool
    values: tuple[Floats, ...]  # the input, and each layer's output
    slopes: tuple[Floats, ...]  # the loss's gradient there, before the activation
    logits: Floats  # [samples, lanes]: the latent before its sigmoid, in column 0
    transposed: Floats


@dataclass(frozen=True)
class Layout:
    features: int
    hidden: int
    shortcut: bool

    @property
    def widths(self) -> tuple[int, ...]:
        return self.features, self.hidden, self.hidden, 1, self.hidden, self.hidden, self.features

    @property
    def _sizes(self) -> list[tuple[int, int]]:
        return [*zip(self.widths, self.widths[1:], strict=False), (self.features, 1)]

    def zeros(self) -> Weights:
        shapes = [(round_up(inputs + 1, _ROWS), round_up(outputs, LANES)) for inputs, outputs in self._sizes]
        sizes = [math.prod(shape) for shape in shapes]
        flat = aligned_zeros(sum(sizes))
        parts = np.split(flat, np.cumsum(sizes)[:-1])
        return Weights(flat, tuple(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)))

    def views(self, weights: Weights) -> Iterator[tuple[str, Floats, int]]:
        """Each PyTorch parameter's name, its place among the kernel's weights, and its layer's inputs."""
        count = len(_NAMES) - (not self.shortcut)
        for name, layer, (inputs, outputs) in zip(_NAMES[:count], weights.layers, self._sizes, strict=False):
            yield f"{name}.weight", layer[:inputs, :outputs].T, inputs
            yield f"{name}.bias", layer[inputs, :outputs], inputs

    def pack(self, state: State) -> Weights:
        weights = self.zeros()
        for name, view, _ in self.views(weights):
            view[...] = state[name]
        return weights

    def unpack(self, weights: Weights) -> State:
        return {name: view.copy() for name, view, _ in self.views(weights)}

    def scratch(self, batch_size: int) -> Scratch:
        samples, widest = round_up(batch_size, _ROWS), round_up(max(self.widths) + 1, LANES)

        def per_layer() -> tuple[Floats, ...]:
            return tuple(aligned_zeros(samples, round_up(width + 1, LANES)) for width in self.widths)

        logits, transposed = aligned_zeros(samples, LANES), aligned_zeros(widest, widest)
        return Scratch(self.widths, self.shortcut, per_layer(), per_layer(), logits, transposed)


@piece
def _multiply(a: Any, b: Any, out: Any, rows: int, depth: int, columns: int) -> None:
    """out = a @ b over the given sizes, with rows and columns rounded up to whole tiles."""
    for row in range(0, rows, _ROWS):
        for lane in range(0, columns, LANES):
            s0 = s1 = s2 = s3 = fill(0)
            for at in range(depth):
                values = load(b, (at, lane))
                s0, s1 = fma(a[row, at], values, s0), fma(a[row + 1, at], values, s1)
                s2, s3 = fma(a[row + 2, at], values, s2), fma(a[row + 3, at], values, s3)
            store(out, (row, lane), s0)
            store(out, (row + 1, lane), s1)
            store(out, (row + 2, lane), s2)
            store(out, (row + 3, lane), s3)


@piece
def _forward(weights: Weights, scratch: Scratch, x: Any, rows: Any) -> None:
    count, widths, values = len(rows), scratch.widths, scratch.values
    inputs = values[0]
    for sample in range(count):
        for feature in range(widths[0]):
            inputs[sample, feature] = x[rows[sample], feature]
    for layer in range(_OUTPUT):
        source, out, width = values[layer], values[layer + 1], widths[layer + 1]
        for sample in range(count):
            source[sample, widths[layer]] = 1
        _multiply(source, weights.layers[layer], out, count, widths[layer] + 1, width)
        if layer + 1 == _LATENT:
            _multiply(inputs, weights.layers[_SHORTCUT], scratch.logits, count, widths[0] + 1, 1)
            for sample in range(count):
                scratch.logits[sample, 0] += out[sample, 0]
                out[sample, 0] = 1 / (1 + math.exp(-scratch.logits[sample, 0]))
        elif layer + 1 < _OUTPUT:
            for sample in range(count):
                for lane in range(0, width, LANES):
                    store(out, (sample, lane), maximum(load(out, (sample, lane)), 0))


@piece
def _backward(weights: Weights, gradient: Weights, scratch: Scratch, count: int) -> float:
    """The mean squared error, with its gradient left in `gradient`."""
    widths, values, slopes, transposed = scratch.widths, scratch.values, scratch.slopes, scratch.transposed
    inputs, outputs, first = values[0], values[_OUTPUT], slopes[_OUTPUT]
    loss, share = 0.0, np.float32(2 / (count * widths[0]))
    for sample in range(count):
        for feature in range(widths[0]):
            error = outputs[sample, feature] - inputs[sample, feature]
            first[sample, feature] = share * error
            loss += error * error
    for layer in range(_OUTPUT - 1, -1, -1):
        source, width, own, following = values[layer], widths[layer], slopes[layer], slopes[layer + 1]
        _multiply(source.T, following, gradient.layers[layer], width + 1, count, widths[layer + 1])
        if layer == 0:
            break
        layer_weights = weights.layers[layer]
        for output in range(widths[layer + 1]):
            # The padding gets no gradient, and neither does the column of ones.
            store(transposed, (output, (width - 1) // LANES * LANES), fill(0))
            for unit in range(width):
                transposed[output, unit] = layer_weights[unit, output]
        _multiply(following, transposed, own, count, widths[layer + 1], width)
        for sample in range(count):
            if layer == _LATENT:
                own[sample, 0] *= source[sample, 0] * (1 - source[sample, 0])
            else:
                for lane in range(0, width, LANES):
                    store(own, (sample, lane), where_positive(load(source, (sample, lane)), load(own, (sample, lane))))
    if scratch.shortcut:
        _multiply(inputs.T, slopes[_LATENT], gradient.layers[_SHORTCUT], widths[0] + 1, count, 1)
    return loss / (count * widths[0])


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
        total += len(rows) * _backward(weights, gradient, scratch, len(rows))
        step += 1
        update(optimiser, step, weights.flat, gradient.flat, means, squares)
    flush_denormals(was_flushing)
    return total / len(order)


@entry_point
def encode(weights: Weights, scratch: Scratch, x: Any, rows: Any, out: Any) -> None:
    """Write each row's latent, before its sigmoid, and its reconstruction error into `out` [rows, 2]."""
    batch_size, outputs = len(scratch.logits), scratch.values[_OUTPUT]
    for start in range(0, len(rows), batch_size):
        some = rows[start : start + batch_size]
        _forward(weights, scratch, x, some)
        for sample in range(len(some)):
            total = 0.0
            for feature in range(x.shape[1]):
                total += (outputs[sample, feature] - x[some[sample], feature]) ** 2
            out[start + sample, 0], out[start + sample, 1] = scratch.logits[sample, 0], total / x.shape[1]
