"""What the GPU networks are built from. One program, a block of threads, carries out each of these.

Sizes are run-time values, so one compiled kernel serves every shape. The threads pass values to each other
through memory, so a barrier must part a store from every other use of the same place. The tests check that.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import triton
import triton.language as tl

from aerotune.kernels import optimiser

Function = TypeVar("Function", bound=Callable[..., Any])

BLOCK = tl.constexpr(512)  # elements that an elementwise loop takes at a time
_ROWS, _COLUMNS, _DEPTH = tl.constexpr(64), tl.constexpr(32), tl.constexpr(32)
_EPSILON, _CLIP_EPSILON = tl.constexpr(optimiser.EPSILON), tl.constexpr(optimiser.CLIP_EPSILON)


def jit(function: Function) -> Function:
    """`triton.jit`, with the signature kept for type checkers."""
    return cast(Function, triton.jit(function))


@jit
def tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@jit
def cells_of(first: tl.tensor, rows: tl.tensor, width: tl.tensor) -> tl.tuple:
    """A block of a [rows, width] table: each element's row and column, and whether it exists."""
    at = first + tl.arange(0, BLOCK)
    return at // width, at % width, at < rows * width


@jit
def only_if(condition: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """`mask & condition` for a scalar condition, which Triton's interpreter would give the wrong type."""
    return tl.where(condition, mask, False)


@jit
def product(out: tl.tuple, a: tl.tuple, b: tl.tuple, rows: tl.tensor, depth: tl.tensor, columns: tl.tensor) -> None:
    """out = a @ b. A matrix is (start, stride of its rows, stride of its columns)."""
    for first_row in range(0, rows, _ROWS):
        row = first_row + tl.arange(0, _ROWS)[:, None]
        for first_column in range(0, columns, _COLUMNS):
            column = first_column + tl.arange(0, _COLUMNS)[None, :]
            total = tl.zeros((_ROWS, _COLUMNS), tl.float32)
            for first in range(0, depth, _DEPTH):
                across, down = first + tl.arange(0, _DEPTH)[None, :], first + tl.arange(0, _DEPTH)[:, None]
                left = tl.load(a[0] + row * a[1] + across * a[2], (row < rows) & (across < depth), 0.0)
                right = tl.load(b[0] + down * b[1] + column * b[2], (down < depth) & (column < columns), 0.0)
                # Three passes through the tensor cores keep float32's precision. The default, one, does not.
                total = tl.dot(left, right, total, input_precision="tf32x3")
            tl.store(out[0] + row * out[1] + column * out[2], total, (row < rows) & (column < columns))
    tl.debug_barrier()


@jit
def update(state: tl.tensor, gradient: tl.tensor, size: tl.tensor, rates: tl.tuple, shares: tl.tuple) -> tl.tuple:
    """Take an optimiser step on `state` [3, size]: weights, means and squares. Returns the next `shares`.

    The shares are Adam's 1 - beta**step. They are carried along, since float32 would lose them in that subtraction.
    """
    learning_rate, take_mean, take_square, weight_decay, clip_norm = rates
    mean_share = shares[0] + take_mean * (1 - shares[0])
    square_share = shares[1] + take_square * (1 - shares[1])
    clip = 1.0
    if clip_norm > 0:
        sums = tl.zeros((BLOCK,), tl.float32)
        for first in range(0, size, BLOCK):
            at = first + tl.arange(0, BLOCK)
            values = tl.load(gradient + at, at < size, 0.0)
            sums += values * values
        clip = tl.minimum(1.0, clip_norm / (tl.sqrt(tl.sum(sums)) + _CLIP_EPSILON))
    for first in range(0, size, BLOCK):
        at = first + tl.arange(0, BLOCK)
        weight = tl.load(state + at, at < size, 0.0)
        slope = clip * tl.load(gradient + at, at < size, 0.0) + weight_decay * weight
        mean = (1 - take_mean) * tl.load(state + size + at, at < size, 0.0) + take_mean * slope
        square = (1 - take_square) * tl.load(state + 2 * size + at, at < size, 0.0) + take_square * slope * slope
        weight -= learning_rate / mean_share * mean / (tl.sqrt(square / square_share) + _EPSILON)
        tl.debug_barrier()
        tl.store(state + at, weight, at < size)
        tl.store(state + size + at, mean, at < size)
        tl.store(state + 2 * size + at, square, at < size)
    tl.debug_barrier()
    return mean_share, square_share
