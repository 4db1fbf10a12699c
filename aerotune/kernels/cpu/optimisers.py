"""RMSProp and Adam over one flat vector of weights."""

import math
from typing import Any

import numpy as np

from aerotune.kernels.optimiser import ADAM_MOMENTUM, CLIP_EPSILON, EPSILON, Optimiser
from aerotune.vectors.jit import piece

_EPSILON = np.float32(EPSILON)
_ONE = np.float32(1)


@piece
def _clip_factor(gradient: Any, clip_norm: float) -> Any:
    if clip_norm == 0:
        return _ONE
    squares = 0.0
    for value in gradient:
        squares += value * value
    return np.float32(min(1.0, clip_norm / (math.sqrt(squares) + CLIP_EPSILON)))


@piece
def update(optimiser: Optimiser, step: int, weights: Any, gradient: Any, means: Any, squares: Any) -> None:
    """Take optimiser step number `step`, counted from 1."""
    clip = _clip_factor(gradient, optimiser.clip_norm)
    momentum, rate, correction = 0.0, optimiser.learning_rate, 1.0
    if optimiser.adam:
        momentum = ADAM_MOMENTUM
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
