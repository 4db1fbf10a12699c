"""Arrays as vector code wants them."""

import math

import numpy as np

from aerotune.arrays import Floats


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def readable(x: Floats) -> Floats:
    """Numba compiles read-only and writable arrays apart. Passing one kind halves the compilation."""
    view = np.ascontiguousarray(x, dtype=np.float32).view()
    view.flags.writeable = False
    return view
