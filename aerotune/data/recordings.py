"""What every reader gives: recordings that load on demand, with a table of facts about them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerotune.arrays import Floats
from aerotune.data.rows import Rows
from aerotune.errors import InputError

BLOCK_BYTES, JOINED_BLOCK_BYTES = 16 * 2**20, 128 * 2**20


@dataclass(frozen=True)
class Recordings(Rows):
    read: Callable[[int], NDArray[Any]]  # [channels, length], as stored
    group: tuple[str, ...] = ()  # the columns that a known layout groups by

    def load(self, index: int) -> Floats:
        try:
            stored = self.read(index)
        except InputError as error:
            place = self.place(index)
            raise InputError(str(error) if str(error).startswith(place) else f"{place}: {error}") from None
        return finite_float32(stored, lambda: self.place(index))


def finite_float32(values: NDArray[Any], place: Callable[[], str]) -> Floats:
    """A recording [channels, length] as float32, refused unless all of it is real and finite."""
    if values.dtype.kind not in "fiub" or not values.size:
        raise InputError(f"{place()} holds no real numbers (shape {values.shape}, type {values.dtype}).")
    with np.errstate(over="ignore"):
        converted = np.ascontiguousarray(values, dtype=np.float32)
    finite = np.isfinite(converted)
    if not finite.all():
        channel, sample = np.unravel_index(finite.argmin(), finite.shape)
        raise InputError(
            f"{place()} holds {finite.size - finite.sum()} NaN or infinite values, the first at sample {sample} "
            f"of channel {channel}. Repair them, or remove the recording."
        )
    return converted


def resample(values: Floats, rate: float, target: float) -> Floats:
    """`values` [..., length], recorded at `rate`, as if recorded at `target`."""
    if rate == target:
        return values
    from fractions import Fraction

    from scipy.signal import resample_poly

    ratio = Fraction(target / rate).limit_denominator(1000)
    resampled: Floats = resample_poly(values, ratio.numerator, ratio.denominator, axis=-1, padtype="mean")
    return resampled.astype(np.float32, copy=False)


@dataclass(frozen=True)
class Block:
    """Recordings of one length, stacked so that their features are computed in one call."""

    values: Floats  # [recordings, channels, length]
    shaft_rates: Floats  # [recordings], turns per sample; NaN where unknown


def blocks_of(recordings: Iterable[tuple[Floats, float]], most_bytes: int = BLOCK_BYTES) -> Iterator[Block]:
    """Stack neighbours of equal shape, each given with its shaft rate. The order is kept."""
    pending: list[tuple[Floats, float]] = []

    def stacked() -> Block:
        return Block(np.stack([values for values, _ in pending]), np.array([rate for _, rate in pending]))

    for values, shaft_rate in recordings:
        if pending and (values.shape != pending[0][0].shape or len(pending) * values.nbytes >= most_bytes):
            yield stacked()
            pending = []
        pending.append((values, shaft_rate))
    if pending:
        yield stacked()


def joined(blocks: Iterable[Block]) -> Iterator[Block]:
    recordings = (pair for block in blocks for pair in zip(block.values, block.shaft_rates, strict=True))
    return blocks_of(recordings, JOINED_BLOCK_BYTES)
