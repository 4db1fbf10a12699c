"""RMSProp and Adam over one flat vector of weights, as `torch.optim` defines them."""

import math
from typing import Any, NamedTuple

import numpy as np

from aerotune.kernels.jit import piece

_EPSILON = np.float32(1e-8)
_ONE = np.float32(1)


class Optimiser(NamedTuple):
    """`square_decay` is RMSProp's alpha or Adam's beta 2. A `clip_norm` of 0 leaves gradients alone."""

    adam: bool
    learning_rate: float
    square_decay: float
    weight_decay: float
    clip_norm: float


@piece
def _clip_factor(gradient: Any, clip_norm: float) -> Any:
    if clip_norm == 0:
        return _ONE
    squares = 0.0
    for value in gradient:
        squares += value * value
    return np.float32(min(1.0, clip_norm / (math.sqrt(squares) + 1e-6)))


@piece
def update(optimiser: Optimiser, step: int, weights: Any, gradient: Any, means: Any, squares: Any) -> None:
    """Take optimiser step number `step`, counted from 1."""
    clip = _clip_factor(gradient, optimiser.clip_norm)
    # RMSProp is Adam without momentum and without the corrections for starting at zero.
    momentum, rate, correction = 0.0, optimiser.learning_rate, 1.0
    if optimiser.adam:
        momentum = 0.9
        rate /= 1 - momentum**step
        correction = 1 / math.sqrt(1 - optimiser.square_decay**step)
    keep_mean, take_mean = np.float32(momentum), np.float32(1 - momentum)
    keep_square, take_square = np.float32(optimiser.square_decay), np.float32(1 - optimiser.square_decay)
    decay, size, unbias = np.float32(optimiser.weight_decay), np.float32(rate), np.float32(correction)
    for at in range(len(weights)):
        slope = clip * gradient[at] + decay * weights[at]
        mean = keep_mean * means[at] + take_mean * slope
        square = keep_square * squares[at] + take_square * slope * slope
        means[at], squares[at] = mean, square
        weights[at] -= size * mean / (np.sqrt(square) * unbias + _EPSILON)
