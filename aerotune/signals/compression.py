"""Compressive sensing by a seeded Gaussian matrix."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import special

from aerotune.arrays import Floats

_ENTRIES_PER_BLOCK = 2**23


def measurement_count(length: int, ratio: float) -> int:
    """M, for the compression ratio (N - M) / N. A ratio of 0.2 keeps 80%."""
    return max(1, round(length * (1 - ratio)))


@cache
def _gaussian_quantiles() -> Floats:
    quantiles: Floats = special.ndtri((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)
    return quantiles


def sensing_blocks(length: int, ratio: float, seed: int) -> Iterator[Floats]:
    """The sensing matrix [M, N], a few rows at a time: whole, it takes 12 GB at N = 61,440.

    NumPy promises the same raw PCG64 bits in every release, but not the same normal variates, so
    entries are looked up from those bits. A registered model then gets its matrix back anywhere.
    """
    count, bits = measurement_count(length, ratio), np.random.PCG64(seed)
    entries = _gaussian_quantiles() / np.float32(np.sqrt(count))
    # Each draw gives four entries, so a block's size does not shift the stream.
    block_rows = 4 * max(1, _ENTRIES_PER_BLOCK // (4 * length))
    for start in range(0, count, block_rows):
        rows = min(block_rows, count - start)
        picks = bits.random_raw(-(-rows * length // 4)).astype("<u8", copy=False).view("<u2")
        yield entries.take(picks[: rows * length], mode="clip").reshape(rows, length)


def compress(signal: Floats, ratio: float, seed: int) -> Floats:
    """Measurements [..., M] of `signal` [..., N]."""
    length = signal.shape[-1]
    rows = signal.reshape(-1, length)
    parts = [rows @ block.T for block in sensing_blocks(length, ratio, seed)]
    return np.concatenate(parts, axis=1).reshape(*signal.shape[:-1], -1)
