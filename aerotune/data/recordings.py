"""What every reader gives: recordings that load on demand, with a table of facts about them."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerotune.arrays import Floats
from aerotune.data.text import column_key, is_blank, parse_number
from aerotune.errors import InputError, suggestion

BLOCK_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Recordings:
    source: Path
    ids: list[str]
    columns: dict[str, list[str]]  # keyed by `column_key`
    read: Callable[[int], NDArray[Any]]  # [channels, length], as stored
    place: Callable[[int], str]  # where a message should send the user
    group: tuple[str, ...] = ()  # the columns that a known layout groups by

    def __len__(self) -> int:
        return len(self.ids)

    def load(self, index: int) -> Floats:
        try:
            stored = self.read(index)
        except InputError as error:
            raise InputError(f"{self.place(index)}: {error}") from None
        return finite_float32(stored, lambda: self.place(index))

    def column(self, name: str, setting: str) -> list[str]:
        """The column that the sweep file's `setting` names. No cell of it is blank."""
        values = self.columns.get(column_key(name))
        if values is None:
            advice = suggestion(name, self.columns) if self.columns else "Join a table to it with data.labels."
            raise InputError(f"{self.source} has no column or array '{name}', which {setting} names. {advice}")
        blank = next((value for value in dict.fromkeys(values) if is_blank(value)), None)
        if blank is not None:
            raise InputError(
                f"{self.place(values.index(blank))}: '{name}' is missing. Fill it in, or remove the recording."
            )
        return values

    def numbers(self, given: float | str | None, setting: str) -> Floats | None:
        """A positive number for each recording, from a constant or a column. None if there is neither."""
        if isinstance(given, float):
            return np.full(len(self), given)
        if given is None and setting not in self.columns:
            return None
        texts = self.column(given or setting, f"data.{setting}")
        parsed = {}
        for text in dict.fromkeys(texts):
            try:
                parsed[text] = parse_number(text)
                if not 0 < parsed[text] < math.inf:
                    raise ValueError(f"it is {text}, but must be above 0")
            except ValueError as error:
                raise InputError(f"{self.place(texts.index(text))}, '{given or setting}': {error}.") from None
        return np.array([parsed[text] for text in texts])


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


def blocks_of(recordings: Iterable[tuple[Floats, float]]) -> Iterator[Block]:
    """Stack neighbours of equal shape, each given with its shaft rate. The order is kept."""
    pending: list[tuple[Floats, float]] = []

    def stacked() -> Block:
        return Block(np.stack([values for values, _ in pending]), np.array([rate for _, rate in pending]))

    for values, shaft_rate in recordings:
        if pending and (values.shape != pending[0][0].shape or len(pending) * values.nbytes >= BLOCK_BYTES):
            yield stacked()
            pending = []
        pending.append((values, shaft_rate))
    if pending:
        yield stacked()
