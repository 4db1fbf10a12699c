"""How the fused LSTM lays out its weights and scratch memory.

Axes: D directions, H units, F features, T time steps, C classes, L lanes, G tiles of L samples,
K columns that feed a gate: the F features, the H previous outputs, a one for each of PyTorch's two
biases, and zeros as padding.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from aerotune.arrays import Floats
from aerotune.kernels.cpu.layout import NamedLayout, View
from aerotune.vectors.lanes import LANES
from aerotune.vectors.memory import aligned_zeros, round_up

# Rows that each unit keeps at each time step: its four gates in PyTorch's order, then these two.
CELL, SQUASHED_CELL, ROWS_PER_UNIT = 4, 5, 6
# A weight's gradient is summed over this many (tile, time step) slabs before its lanes are added up.
SLABS_PER_SUM = 16


class Weights(NamedTuple):
    """Views into one flat vector."""

    flat: Floats
    gates: Floats  # [D, H, K, 4]
    head: Floats  # [C, D * H + 1], bias last


class Scratch(NamedTuple):
    """What a forward pass leaves for the backward pass. A slab is one time step of one tile."""

    columns: Floats  # [D, G * T, K, L]
    units: Floats  # [D, G * T, 6 * H, L]; the backward pass overwrites each gate with its gradient
    summary: Floats  # [D * H + 1, L]: the head's input, a one last
    classes: Floats  # [C, L]: probabilities, then the gradient of the logits
    carried: Floats  # [3, H, L]: gradients of the summary, the output and the cell


@dataclass(frozen=True)
class Layout(NamedLayout[Weights]):
    features: int
    hidden: int
    classes: int
    directions: int

    @property
    def columns(self) -> int:
        # The backward pass takes outputs four at a time, and the weight gradient columns two at a time.
        return round_up(self.features + max(self.hidden + 2, round_up(self.hidden, 4)), 2)

    def zeros(self) -> Weights:
        gates = (self.directions, self.hidden, self.columns, 4)
        head = (self.classes, self.directions * self.hidden + 1)
        flat = aligned_zeros(math.prod(gates) + math.prod(head))
        return Weights(flat, flat[: math.prod(gates)].reshape(gates), flat[math.prod(gates) :].reshape(head))

    def scratch(self, steps: int, batch_size: int) -> Scratch:
        slabs = steps * min(max(1, SLABS_PER_SUM // steps), -(-batch_size // LANES))
        # An odd number of rows keeps successive slabs out of each other's cache sets.
        columns = aligned_zeros(self.directions, slabs, self.columns + 1, LANES)
        units = aligned_zeros(self.directions, slabs, ROWS_PER_UNIT * self.hidden + 1, LANES)
        summary = aligned_zeros(self.directions * self.hidden + 1, LANES)
        biases = self.features + self.hidden
        columns[:, :, biases : biases + 2] = summary[-1] = 1
        carried = aligned_zeros(3, round_up(self.hidden, 4), LANES)
        return Scratch(columns, units, summary, aligned_zeros(self.classes, LANES), carried)

    def views(self, weights: Weights) -> Iterator[View]:
        rows, biases = 4 * self.hidden, self.features + self.hidden
        for gates, suffix in zip(weights.gates, ("l0", "l0_reverse"), strict=False):
            by_gate = gates.transpose(2, 0, 1)  # [4, H, K]
            yield f"recurrent.weight_ih_{suffix}", by_gate[..., : self.features], (rows, self.features)
            yield f"recurrent.weight_hh_{suffix}", by_gate[..., self.features : biases], (rows, self.hidden)
            yield f"recurrent.bias_ih_{suffix}", by_gate[..., biases], (rows,)
            yield f"recurrent.bias_hh_{suffix}", by_gate[..., biases + 1], (rows,)
        yield "head.weight", weights.head[:, :-1], (self.classes, self.directions * self.hidden)
        yield "head.bias", weights.head[:, -1], (self.classes,)
