"""An LSTM or BiLSTM with a softmax head, on the GPU. `trainables.recurrent.module` is its definition.

Axes: B examples, T time steps, F features, D directions, H units, C classes, and K columns that feed a gate: the
F features, the H previous outputs, and a one for each of PyTorch's two biases.
"""

from dataclasses import dataclass

import triton.language as tl

from aerotune.kernels.gpu.blocks import BLOCK, cells_of, jit, only_if, product, tanh
from aerotune.kernels.gpu.network import Layer, Network


@jit
def _side(sizes: tl.tuple, scratch: tl.tensor, count: tl.tensor, side: tl.tensor) -> tl.tuple:
    """One direction's columns [T, B, K], gates before their activation [T, B, 4 * H] and cells [T, B, H]."""
    steps, features, hidden, _, _, _ = sizes
    columns = scratch + side * steps * count * (features + 6 * hidden + 2)
    gates = columns + steps * count * (features + hidden + 2)
    return columns, gates, gates + steps * count * 4 * hidden


@jit
def _top(sizes: tl.tuple, scratch: tl.tensor, count: tl.tensor) -> tl.tuple:
    """The head's input [B, D * H + 1], its logits [B, C], and the room for gradients after them."""
    _, _, hidden, classes, directions, _ = sizes
    summary = _side(sizes, scratch, count, directions)[0]
    logits = summary + count * (directions * hidden + 1)
    return summary, logits, logits + count * classes


@jit
def _activations(gates: tl.tensor, hidden: tl.tensor, exists: tl.tensor) -> tl.tuple:
    enter, forget = tl.load(gates, exists, 0.0), tl.load(gates + hidden, exists, 0.0)
    fresh, emit = tl.load(gates + 2 * hidden, exists, 0.0), tl.load(gates + 3 * hidden, exists, 0.0)
    return tl.sigmoid(enter), tl.sigmoid(forget), tanh(fresh), tl.sigmoid(emit)


@jit
def _recur(
    sizes: tl.tuple,
    weights: tl.tensor,
    scratch: tl.tensor,
    x: tl.tensor,
    rows: tl.tensor,
    count: tl.tensor,
    side: tl.tensor,
) -> None:
    """Run one direction, and leave its last or mean output in the summary."""
    steps, features, hidden, _, directions, mean = sizes
    width = features + hidden + 2
    columns, gates, cells = _side(sizes, scratch, count, side)
    summary = _top(sizes, scratch, count)[0]
    for first in range(0, steps * count * width, BLOCK):
        slab_row, column, exists = cells_of(first, steps * count, width)
        time = tl.where(side == 0, slab_row // count, steps - 1 - slab_row // count)
        example = tl.load(rows + slab_row % count, exists, 0).to(tl.int64)
        value = tl.load(x + (example * steps + time) * features + column, exists & (column < features), 0.0)
        tl.store(columns + slab_row * width + column, tl.where(column < width - 2, value, 1.0), exists)
    tl.debug_barrier()
    for step in range(steps):
        before = step * count
        own_gates, own_columns = (gates + before * 4 * hidden, 4 * hidden, 1), (columns + before * width, width, 1)
        product(own_gates, own_columns, (weights, 1, width), count, width, 4 * hidden)
        for first in range(0, count * hidden, BLOCK):
            row, unit, exists = cells_of(first, count, hidden)
            enter, forget, fresh, emit = _activations(gates + (before + row) * 4 * hidden + unit, hidden, exists)
            cell_at = cells + (before + row) * hidden + unit
            cell = enter * fresh + forget * tl.load(cell_at - count * hidden, only_if(step > 0, exists), 0.0)
            output = emit * tanh(cell)
            summary_at = summary + row * (directions * hidden + 1) + side * hidden + unit
            so_far = tl.load(summary_at, only_if(mean * step > 0, exists), 0.0)
            tl.debug_barrier()
            tl.store(cell_at, cell, exists)
            tl.store(
                columns + (before + count + row) * width + features + unit, output, only_if(step + 1 < steps, exists)
            )
            tl.store(summary_at, tl.where(mean > 0, so_far + output / steps, output), exists)
        tl.debug_barrier()


@jit
def _forward(
    sizes: tl.tuple, weights: tl.tensor, scratch: tl.tensor, x: tl.tensor, rows: tl.tensor, count: tl.tensor
) -> None:
    _, features, hidden, classes, directions, _ = sizes
    summary, logits, _room = _top(sizes, scratch, count)
    per_side, pooled = 4 * hidden * (features + hidden + 2), directions * hidden + 1
    for first in range(0, count, BLOCK):
        row = first + tl.arange(0, BLOCK)
        tl.store(summary + row * pooled + pooled - 1, 1.0, row < count)
    for side in range(directions):
        _recur(sizes, weights + side * per_side, scratch, x, rows, count, side)
    head = (weights + directions * per_side, 1, pooled)
    product((logits, classes, 1), (summary, pooled, 1), head, count, pooled, classes)


@jit
def _log_total(logits: tl.tensor, classes: tl.tensor, exists: tl.tensor) -> tl.tensor:
    """The log of the softmax's denominator."""
    largest, total = tl.load(logits, exists, 0.0), tl.zeros((BLOCK,), tl.float32)
    for label in range(1, classes):
        largest = tl.maximum(largest, tl.load(logits + label, exists, 0.0))
    for label in range(classes):
        total += tl.exp(tl.load(logits + label, exists, 0.0) - largest)
    return largest + tl.log(total)


@jit
def _backward(
    sizes: tl.tuple, weights: tl.tensor, gradient: tl.tensor, scratch: tl.tensor, count: tl.tensor, side: tl.tensor
) -> None:
    """Back through one direction, from the summary's gradient. Each gate is overwritten with its own."""
    steps, features, hidden, classes, directions, mean = sizes
    width = features + hidden + 2
    columns, gates, cells = _side(sizes, scratch, count, side)
    d_summary = _top(sizes, scratch, count)[2] + count * classes
    d_outputs = d_summary + count * directions * hidden
    d_cells = d_outputs + count * hidden
    for back in range(steps):
        step = steps - 1 - back
        before, pooled = step * count, tl.where(mean > 0, 1.0 / steps, tl.where(back == 0, 1.0, 0.0))
        for first in range(0, count * hidden, BLOCK):
            row, unit, exists = cells_of(first, count, hidden)
            gate_at, cell_at = gates + (before + row) * 4 * hidden + unit, cells + (before + row) * hidden + unit
            enter, forget, fresh, emit = _activations(gate_at, hidden, exists)
            squashed = tanh(tl.load(cell_at, exists, 0.0))
            previous = tl.load(cell_at - count * hidden, only_if(step > 0, exists), 0.0)
            d_output = pooled * tl.load(d_summary + (row * directions + side) * hidden + unit, exists, 0.0)
            d_output += tl.load(d_outputs + row * hidden + unit, only_if(back > 0, exists), 0.0)
            d_cell = tl.load(d_cells + row * hidden + unit, only_if(back > 0, exists), 0.0)
            d_cell += d_output * emit * (1 - squashed * squashed)
            tl.debug_barrier()
            tl.store(gate_at, d_cell * fresh * enter * (1 - enter), exists)
            tl.store(gate_at + hidden, d_cell * previous * forget * (1 - forget), exists)
            tl.store(gate_at + 2 * hidden, d_cell * enter * (1 - fresh * fresh), exists)
            tl.store(gate_at + 3 * hidden, d_output * squashed * emit * (1 - emit), exists)
            tl.store(d_cells + row * hidden + unit, d_cell * forget, exists)
        tl.debug_barrier()
        if step > 0:
            d_gates = (gates + before * 4 * hidden, 4 * hidden, 1)
            product((d_outputs, hidden, 1), d_gates, (weights + features, width, 1), count, 4 * hidden, hidden)
    product((gradient, width, 1), (gates, 1, 4 * hidden), (columns, width, 1), 4 * hidden, steps * count, width)


@jit
def _learn(
    sizes: tl.tuple,
    weights: tl.tensor,
    gradient: tl.tensor,
    scratch: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    rows: tl.tensor,
    count: tl.tensor,
) -> tl.tensor:
    _, features, hidden, classes, directions, _ = sizes
    _forward(sizes, weights, scratch, x, rows, count)
    summary, logits, d_logits = _top(sizes, scratch, count)
    losses = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, count, BLOCK):
        row = first + tl.arange(0, BLOCK)
        truth = tl.load(y + tl.load(rows + row, row < count, 0), row < count, 0)
        log_total = _log_total(logits + row * classes, classes, row < count)
        for label in range(classes):
            surprise = log_total - tl.load(logits + row * classes + label, row < count, 0.0)
            slope = (tl.exp(-surprise) - tl.where(truth == label, 1.0, 0.0)) / count
            tl.store(d_logits + row * classes + label, slope, row < count)
            losses += tl.where((truth == label) & (row < count), surprise, 0.0)
    tl.debug_barrier()
    per_side, outputs = 4 * hidden * (features + hidden + 2), directions * hidden
    head, d_head = (weights + directions * per_side, outputs + 1, 1), (gradient + directions * per_side, outputs + 1, 1)
    product(d_head, (d_logits, 1, classes), (summary, outputs + 1, 1), classes, count, outputs + 1)
    product((d_logits + count * classes, outputs, 1), (d_logits, classes, 1), head, count, classes, outputs)
    for side in range(directions):
        _backward(sizes, weights + side * per_side, gradient + side * per_side, scratch, count, side)
    return tl.sum(losses)


@jit
def _answer(
    sizes: tl.tuple,
    weights: tl.tensor,
    scratch: tl.tensor,
    x: tl.tensor,
    rows: tl.tensor,
    count: tl.tensor,
    out: tl.tensor,
) -> None:
    """Class probabilities [B, C]."""
    _forward(sizes, weights, scratch, x, rows, count)
    logits, classes = _top(sizes, scratch, count)[1], sizes[3]
    for first in range(0, count, BLOCK):
        row = first + tl.arange(0, BLOCK)
        log_total = _log_total(logits + row * classes, classes, row < count)
        for label in range(classes):
            logit = tl.load(logits + row * classes + label, row < count, 0.0)
            tl.store(out + row * classes + label, tl.exp(logit - log_total), row < count)
    tl.debug_barrier()


@dataclass(frozen=True)
class Lstm(Network):
    steps: int
    features: int
    hidden: int
    classes: int
    directions: int
    mean_pooling: bool

    learn, answer = _learn, _answer

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.steps, self.features, self.hidden, self.classes, self.directions, self.mean_pooling

    @property
    def layers(self) -> list[Layer]:
        sides = [
            Layer(
                4 * self.hidden,
                {f"recurrent.weight_ih_{side}": self.features, f"recurrent.weight_hh_{side}": self.hidden},
                (f"recurrent.bias_ih_{side}", f"recurrent.bias_hh_{side}"),
            )
            for side in ("l0", "l0_reverse")[: self.directions]
        ]
        return [*sides, Layer(self.classes, {"head.weight": self.directions * self.hidden}, ("head.bias",))]

    @property
    def outputs(self) -> int:
        return self.classes

    @property
    def scratch(self) -> int:
        sides = self.directions * self.steps * (self.features + 6 * self.hidden + 2)
        return sides + 2 * (self.directions + 1) * self.hidden + 2 * self.classes + 1
