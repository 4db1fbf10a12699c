"""The RDAE on the GPU. `trainables.rdae.module` is its definition.

Layers 0 to 2 encode, 3 to 5 decode, and 6 is the shortcut. Working memory is a row of tables, each [examples,
widest layer + 1]. Tables 0 to 5 hold each layer's input, with a one after it for the bias.
"""

from dataclasses import dataclass

import triton.language as tl

from aerotune.kernels.autoencoder_layers import LATENT, OUTPUT, AutoencoderLayers
from aerotune.kernels.gpu.blocks import BLOCK, cells_of, jit, only_if, product
from aerotune.kernels.gpu.network import Layer, Network

_LATENT, _OUTPUT = tl.constexpr(LATENT), tl.constexpr(OUTPUT)
# The other tables: the latest product, the loss's gradient, the shortcut's output, and the latent before its sigmoid.
_RAW, _SLOPES, _SKIPPED, _LOGITS = tl.constexpr(6), tl.constexpr(7), tl.constexpr(8), tl.constexpr(9)
_TABLES = 10


@jit
def _width(sizes: tl.tuple, layer: tl.tensor) -> tl.tensor:
    """Of a layer's input."""
    inner = tl.where(layer == _LATENT, 1, sizes[1])
    return tl.where(layer == 0, sizes[0], tl.where(layer == _OUTPUT, sizes[0], inner))


@jit
def _forward(
    sizes: tl.tuple, weights: tl.tensor, scratch: tl.tensor, x: tl.tensor, rows: tl.tensor, count: tl.tensor
) -> None:
    """Leaves the reconstruction in the table of the latest product."""
    features, _, shortcut, stride, shortcut_at, _ = sizes
    table = count * stride
    raw, skipped = scratch + _RAW * table, scratch + _SKIPPED * table
    for first in range(0, count * (features + 1), BLOCK):
        row, unit, exists = cells_of(first, count, features + 1)
        example = tl.load(rows + row, exists, 0).to(tl.int64)
        value = tl.load(x + example * features + unit, exists & (unit < features), 1.0)
        tl.store(scratch + row * stride + unit, value, exists)
    tl.debug_barrier()
    if shortcut > 0:
        product((skipped, stride, 1), (scratch, stride, 1), (weights + shortcut_at, 1, 0), count, features + 1, 1)
    for layer in range(_OUTPUT):
        inputs, outputs = _width(sizes, layer) + 1, _width(sizes, layer + 1)
        product((raw, stride, 1), (scratch + layer * table, stride, 1), (weights, 1, inputs), count, inputs, outputs)
        weights += inputs * outputs
        if layer + 1 < _OUTPUT:
            latent = layer + 1 == _LATENT
            for first in range(0, count * (outputs + 1), BLOCK):
                row, unit, exists = cells_of(first, count, outputs + 1)
                at, real = row * stride + unit, exists & (unit < outputs)
                value = tl.load(raw + at, real, 0.0)
                value += tl.load(skipped + at, only_if(latent & (shortcut > 0), real), 0.0)
                tl.store(scratch + _LOGITS * table + at, value, only_if(latent, real))
                # This comparison lets NaN through, so a diverged fit cannot look healthy.
                value = tl.where(latent, tl.sigmoid(value), tl.where(value < 0, 0.0, value))
                tl.store(scratch + (layer + 1) * table + at, tl.where(real, value, 1.0), exists)
            tl.debug_barrier()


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
    features, _, shortcut, stride, shortcut_at, _ = sizes
    _forward(sizes, weights, scratch, x, rows, count)
    table = count * stride
    raw, slopes, squares = scratch + _RAW * table, scratch + _SLOPES * table, tl.zeros((BLOCK,), tl.float32)
    for first in range(0, count * features, BLOCK):
        row, unit, exists = cells_of(first, count, features)
        error = tl.load(raw + row * stride + unit, exists, 0.0) - tl.load(scratch + row * stride + unit, exists, 0.0)
        tl.store(slopes + row * stride + unit, 2 * error / (count * features), exists)
        squares += error * error
    tl.debug_barrier()
    layer_at = shortcut_at
    for back in range(_OUTPUT):
        layer = _OUTPUT - 1 - back
        width, outputs, source = _width(sizes, layer), _width(sizes, layer + 1), scratch + layer * table
        layer_at -= (width + 1) * outputs
        product(
            (gradient + layer_at, width + 1, 1), (slopes, 1, stride), (source, stride, 1), outputs, count, width + 1
        )
        if (layer + 1 == _LATENT) & (shortcut > 0):
            product((gradient + shortcut_at, 0, 1), (slopes, 1, stride), (scratch, stride, 1), 1, count, features + 1)
        if layer > 0:
            product((raw, stride, 1), (slopes, stride, 1), (weights + layer_at, width + 1, 1), count, outputs, width)
            for first in range(0, count * width, BLOCK):
                row, unit, exists = cells_of(first, count, width)
                at = row * stride + unit
                value = tl.load(source + at, exists, 0.0)
                steepness = tl.where(layer == _LATENT, value * (1 - value), tl.where(value > 0, 1.0, 0.0))
                tl.store(slopes + at, steepness * tl.load(raw + at, exists, 0.0), exists)
            tl.debug_barrier()
    return tl.sum(squares) / features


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
    """[examples, 2]: the latent before its sigmoid, and the reconstruction error."""
    features, _, _, stride, _, _ = sizes
    _forward(sizes, weights, scratch, x, rows, count)
    for first in range(0, count, BLOCK):
        row, squares = first + tl.arange(0, BLOCK), tl.zeros((BLOCK,), tl.float32)
        own, table = scratch + row * stride, count * stride
        for unit in range(features):
            error = tl.load(own + _RAW * table + unit, row < count, 0.0) - tl.load(own + unit, row < count, 0.0)
            squares += error * error
        tl.store(out + 2 * row, tl.load(own + _LOGITS * table, row < count, 0.0), row < count)
        tl.store(out + 2 * row + 1, squares / features, row < count)
    tl.debug_barrier()


@dataclass(frozen=True)
class Autoencoder(AutoencoderLayers, Network):
    learn, answer = _learn, _answer

    @property
    def sizes(self) -> tuple[int, ...]:
        shortcut_at = self.weights - self.shortcut * (self.features + 1)
        return self.features, self.hidden, self.shortcut, self._stride, shortcut_at

    @property
    def layers(self) -> list[Layer]:
        return [
            Layer(outputs, {f"{name}.weight": inputs}, (f"{name}.bias",))
            for name, (inputs, outputs) in zip(self.names, self.layer_sizes, strict=False)
        ]

    @property
    def outputs(self) -> int:
        return 2

    @property
    def scratch(self) -> int:
        return _TABLES * self._stride

    @property
    def _stride(self) -> int:
        return max(self.features, self.hidden) + 1
