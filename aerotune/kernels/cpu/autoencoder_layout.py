"""How the fused autoencoder lays out its weights and scratch memory.

A layer's values are [1 + units, samples]. Row 0 holds ones, so a bias is row 0 of the next layer's weights.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from aerotune.arrays import Floats, Ints
from aerotune.kernels.autoencoder_layers import AutoencoderLayers
from aerotune.kernels.cpu.layout import NamedLayout, View
from aerotune.vectors.lanes import LANES
from aerotune.vectors.memory import aligned_zeros, round_up


class Weights(NamedTuple):
    flat: Floats
    layers: tuple[Floats, ...]  # views, each [1 + inputs, outputs rounded up to four]


class Scratch(NamedTuple):
    widths: Ints
    shortcut: bool
    values: Floats  # [7, rows, samples]: the input, and each layer's output
    slopes: Floats  # [2, rows, samples]: the loss's gradient before the activation, for even and odd layers
    logits: Floats  # [rows, samples]: row 1 is the latent before its sigmoid
    live: Ints  # [7, rows]: the rows of `values` that are not zero for the whole minibatch
    live_counts: Ints


@dataclass(frozen=True)
class Layout(AutoencoderLayers, NamedLayout[Weights]):
    def zeros(self) -> Weights:
        shapes = [(1 + inputs, round_up(outputs, 4)) for inputs, outputs in self.layer_sizes]
        starts = [*accumulate(map(math.prod, shapes), initial=0)]
        flat = aligned_zeros(starts[-1])
        spans = zip(pairwise(starts), shapes, strict=True)
        return Weights(flat, tuple(flat[start:end].reshape(shape) for (start, end), shape in spans))

    def views(self, weights: Weights) -> Iterator[View]:
        for name, layer, (inputs, outputs) in zip(self.names, weights.layers, self.layer_sizes, strict=False):
            yield f"{name}.weight", layer[1:, :outputs].T, (outputs, inputs)
            yield f"{name}.bias", layer[0, :outputs], (outputs,)

    def scratch(self, batch_size: int) -> Scratch:
        samples, rows, widths = round_up(batch_size, LANES), 1 + round_up(max(self.widths), 4), np.array(self.widths)
        # Numba would check a signed index for counting from the end, at every use.
        values, live = (
            aligned_zeros(len(widths), rows, samples),
            np.tile(np.arange(rows, dtype=np.uint32), (len(widths), 1)),
        )
        values[:, 0] = 1
        slopes, logits = aligned_zeros(2, rows, samples), aligned_zeros(5, samples)
        return Scratch(widths, self.shortcut, values, slopes, logits, live, widths + 1)
