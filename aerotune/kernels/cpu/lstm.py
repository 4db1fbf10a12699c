"""The fused CPU kernel: an LSTM or BiLSTM with a softmax head, trained for many minibatches a call.

`trainables.recurrent.module` is the definition that it is tested against. `lstm_layout` names the
axes and buffers. Every local that comes from `load` or `fill` is a vector with one sample per lane.
"""

import math
from typing import Any

from aerotune.kernels.cpu.lstm_layout import CELL, ROWS_PER_UNIT, SLABS_PER_SUM, SQUASHED_CELL, Scratch, Weights
from aerotune.kernels.cpu.optimisers import update
from aerotune.kernels.optimiser import Optimiser
from aerotune.vectors.jit import entry_point, piece
from aerotune.vectors.lanes import (
    LANES,
    REGISTER,
    add_totals,
    exp,
    fill,
    fill_register,
    flush_denormals,
    fma,
    load,
    load_register,
    maximum,
    sigmoid,
    store,
    tanh,
)


@piece
def _gather(x: Any, rows: Any, columns: Any, first_slab: int) -> None:
    """Copy samples into lanes, reversed in time for the second direction. Spare lanes repeat the last."""
    steps, features = x.shape[1:]
    for lane in range(LANES):
        row = rows[min(lane, len(rows) - 1)]
        for step in range(steps):
            for feature in range(features):
                columns[0, first_slab + step, feature, lane] = x[row, step, feature]
    if len(columns) == 2:
        for step in range(steps):
            for feature in range(features):
                values = load(columns, (0, first_slab + step, feature))
                store(columns, (1, first_slab + steps - 1 - step, feature), values)


@piece
def _recur(
    gates: Any, columns: Any, units: Any, summary: Any, first_slab: int, steps: int, features: int, mean: bool
) -> None:
    """Run one direction over one tile, and leave its last or mean output in `summary`."""
    hidden = len(gates)
    bias = features + hidden
    for step in range(steps):
        slab = first_slab + step
        for unit in range(hidden):
            w = gates[unit]
            enter, forget = fill(w[bias, 0] + w[bias + 1, 0]), fill(w[bias, 1] + w[bias + 1, 1])
            fresh, emit = fill(w[bias, 2] + w[bias + 1, 2]), fill(w[bias, 3] + w[bias + 1, 3])
            for column in range(bias if step else features):
                value = load(columns, (slab, column))
                enter, forget = fma(w[column, 0], value, enter), fma(w[column, 1], value, forget)
                fresh, emit = fma(w[column, 2], value, fresh), fma(w[column, 3], value, emit)
            enter, forget, fresh, emit = sigmoid(enter), sigmoid(forget), tanh(fresh), sigmoid(emit)
            row = ROWS_PER_UNIT * unit
            cell = enter * fresh
            if step:
                cell = fma(forget, load(units, (slab - 1, row + CELL)), cell)
            store(units, (slab, row), enter)
            store(units, (slab, row + 1), forget)
            store(units, (slab, row + 2), fresh)
            store(units, (slab, row + 3), emit)
            store(units, (slab, row + CELL), cell)
        # A loop apart, so that the CPU overlaps the units' long chains of dependent instructions.
        for unit in range(hidden):
            row = ROWS_PER_UNIT * unit
            squashed = tanh(load(units, (slab, row + CELL)))
            store(units, (slab, row + SQUASHED_CELL), squashed)
            output = load(units, (slab, row + 3)) * squashed
            if step + 1 < steps:
                store(columns, (slab + 1, features + unit), output)
            if mean:
                output = fma(output, 1 / steps, load(summary, (unit,)) if step else fill(0))
            store(summary, (unit,), output)


@piece
def _classify(head: Any, summary: Any, classes: Any) -> None:
    largest = fill(-math.inf)
    for label in range(len(head)):
        logit = fill(0)
        for column in range(len(summary)):
            logit = fma(head[label, column], load(summary, (column,)), logit)
        store(classes, (label,), logit)
        largest = maximum(logit, largest)
    total = fill(0)
    for label in range(len(head)):
        odds = exp(load(classes, (label,)) - largest)
        store(classes, (label,), odds)
        total = total + odds
    for label in range(len(head)):
        store(classes, (label,), load(classes, (label,)) / total)


@piece
def _forward(weights: Weights, scratch: Scratch, x: Any, rows: Any, first_slab: int, mean: bool) -> None:
    """Leave the class probabilities of up to `LANES` rows in `scratch.classes`."""
    steps, features = x.shape[1:]
    hidden = weights.gates.shape[1]
    _gather(x, rows, scratch.columns, first_slab)
    for side in range(len(weights.gates)):
        columns, units, summary = scratch.columns[side], scratch.units[side], scratch.summary[side * hidden :]
        _recur(weights.gates[side], columns, units, summary, first_slab, steps, features, mean)
    _classify(weights.head, scratch.summary, scratch.classes)


@piece
def _cross_entropy(scratch: Scratch, y: Any, rows: Any, batch_size: int, head_gradient: Any) -> float:
    """The rows' share of the minibatch's loss. Turns the probabilities into gradients of the logits."""
    classes, summary, loss = scratch.classes, scratch.summary, 0.0
    for lane in range(len(rows)):
        loss -= math.log(classes[y[rows[lane]], lane])
        classes[y[rows[lane]], lane] -= 1
    for label in range(len(classes)):
        for lane in range(len(rows), LANES):
            classes[label, lane] = 0
        slope = load(classes, (label,)) / batch_size
        store(classes, (label,), slope)
        for column in range(len(summary)):
            add_totals(head_gradient, (label, column), (slope * load(summary, (column,)),))
    return loss / batch_size


@piece
def _through_gates(units: Any, carried: Any, slab: int, hidden: int, first: bool, pooled: float) -> None:
    """Back through one time step's activations. `pooled` is this step's weight in the summary."""
    for unit in range(hidden):
        row = ROWS_PER_UNIT * unit
        enter, forget = load(units, (slab, row)), load(units, (slab, row + 1))
        fresh, emit = load(units, (slab, row + 2)), load(units, (slab, row + 3))
        squashed = load(units, (slab, row + SQUASHED_CELL))
        previous = fill(0) if first else load(units, (slab - 1, row + CELL))
        d_output = fma(pooled, load(carried, (0, unit)), load(carried, (1, unit)))
        d_cell = fma(d_output * emit, 1 - squashed * squashed, load(carried, (2, unit)))
        store(units, (slab, row), d_cell * fresh * enter * (1 - enter))
        store(units, (slab, row + 1), d_cell * previous * forget * (1 - forget))
        store(units, (slab, row + 2), d_cell * enter * (1 - fresh * fresh))
        store(units, (slab, row + 3), d_output * squashed * emit * (1 - emit))
        store(carried, (2, unit), d_cell * forget)


@piece
def _through_recurrence(gates: Any, units: Any, carried: Any, slab: int, features: int) -> None:
    """From one time step's gate gradients to the gradient of the output before it."""
    for source in range(0, len(gates), 4):
        a = b = c = d = fill(0)
        for unit in range(len(gates)):
            w = gates[unit, features + source :]
            for gate in range(4):
                slope = load(units, (slab, ROWS_PER_UNIT * unit + gate))
                a, b = fma(w[0, gate], slope, a), fma(w[1, gate], slope, b)
                c, d = fma(w[2, gate], slope, c), fma(w[3, gate], slope, d)
        store(carried, (1, source), a)
        store(carried, (1, source + 1), b)
        store(carried, (1, source + 2), c)
        store(carried, (1, source + 3), d)


@piece
def _backward(weights: Weights, scratch: Scratch, first_slab: int, steps: int, features: int, mean: bool) -> None:
    hidden, carried = weights.gates.shape[1], scratch.carried
    for side in range(len(weights.gates)):
        for unit in range(hidden):
            slope = fill(0)
            for label in range(len(weights.head)):
                slope = fma(weights.head[label, side * hidden + unit], load(scratch.classes, (label,)), slope)
            store(carried, (0, unit), slope)
            store(carried, (1, unit), fill(0))
            store(carried, (2, unit), fill(0))
        for step in range(steps - 1, -1, -1):
            pooled = 1 / steps if mean else 1.0 * (step == steps - 1)
            _through_gates(scratch.units[side], carried, first_slab + step, hidden, step == 0, pooled)
            if step:
                _through_recurrence(weights.gates[side], scratch.units[side], carried, first_slab + step, features)


@piece
def _add_gate_gradients(gradient: Any, columns: Any, units: Any, zero_from: int, zero_to: int) -> None:
    """Add gate gradients times inputs over the given slabs, for four gates and two columns at a time.

    The columns from `zero_from` up to `zero_to` hold only zeros.
    """
    for unit in range(len(gradient)):
        row = ROWS_PER_UNIT * unit
        for column in range(0, gradient.shape[1], 2):
            if zero_from <= column and column + 2 <= zero_to:
                continue
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = fill_register(0)
            for slab in range(len(columns)):
                for half in range(2):
                    lane = half * REGISTER
                    a = load_register(columns, (slab, column, lane))
                    b = load_register(columns, (slab, column + 1, lane))
                    g0, g1 = (load_register(units, (slab, row, lane)), load_register(units, (slab, row + 1, lane)))
                    g2 = load_register(units, (slab, row + 2, lane))
                    g3 = load_register(units, (slab, row + 3, lane))
                    a0, a1, a2, a3 = fma(a, g0, a0), fma(a, g1, a1), fma(a, g2, a2), fma(a, g3, a3)
                    b0, b1, b2, b3 = fma(b, g0, b0), fma(b, g1, b1), fma(b, g2, b2), fma(b, g3, b3)
            add_totals(gradient, (unit, column), (a0, a1, a2, a3, b0, b1, b2, b3))


@piece
def _minibatch(weights: Weights, gradient: Weights, scratch: Scratch, x: Any, y: Any, rows: Any, mean: bool) -> float:
    """The mean loss over `rows`, with its gradient left in `gradient`."""
    steps, features = x.shape[1:]
    for at in range(len(gradient.flat)):
        gradient.flat[at] = 0
    # A sequence of one step has no previous outputs.
    zero_to = features + (weights.gates.shape[1] if steps == 1 else 0)
    loss, filled = 0.0, 0
    for start in range(0, len(rows), LANES):
        tile = rows[start : start + LANES]
        _forward(weights, scratch, x, tile, filled, mean)
        loss += _cross_entropy(scratch, y, tile, len(rows), gradient.head)
        _backward(weights, scratch, filled, steps, features, mean)
        filled += steps
        if filled == scratch.columns.shape[1] or start + LANES >= len(rows):
            for side in range(len(weights.gates)):
                for first in range(0, filled, SLABS_PER_SUM):
                    last = min(first + SLABS_PER_SUM, filled)
                    columns, units = scratch.columns[side, first:last], scratch.units[side, first:last]
                    _add_gate_gradients(gradient.gates[side], columns, units, features, zero_to)
            filled = 0
    return loss


@entry_point
def train_epoch(
    weights: Weights,
    gradient: Weights,
    means: Any,
    squares: Any,
    scratch: Scratch,
    x: Any,
    y: Any,
    order: Any,
    batch_size: int,
    mean_pooling: bool,
    optimiser: Optimiser,
    steps_before: int,
) -> float:
    """Train in place on the rows of `x` [N, T, F] in `order`. Returns their mean loss."""
    was_flushing = flush_denormals(True)
    total, step = 0.0, steps_before
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        total += len(rows) * _minibatch(weights, gradient, scratch, x, y, rows, mean_pooling)
        step += 1
        update(optimiser, step, weights.flat, gradient.flat, means, squares)
    flush_denormals(was_flushing)
    return total / len(order)


@entry_point
def predict(weights: Weights, scratch: Scratch, x: Any, rows: Any, mean_pooling: bool, out: Any) -> None:
    """Write the class probabilities of `rows` into `out` [rows, C]."""
    for start in range(0, len(rows), LANES):
        tile = rows[start : start + LANES]
        _forward(weights, scratch, x, tile, 0, mean_pooling)
        for lane in range(len(tile)):
            for label in range(out.shape[1]):
                out[start + lane, label] = scratch.classes[label, lane]
