"""Extractors turn each recording, on its own, into features per window. Their output is cached."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from aerotune.arrays import Floats
from aerotune.data.recordings import Block, resample
from aerotune.signals.windows import cut, smooth

SignalRange = tuple[tuple[float, ...], ...]  # [low, high][channel]
_SAMPLES_PER_PASS = 2**20


class Extractor(ABC):
    """Subclasses are frozen dataclasses, since their `repr` keys the cache."""

    # Whether the features are much smaller than the signal, and so worth keeping on disk.
    keep: ClassVar[bool] = False
    # Whether a call costs so much, whatever it is given, that neighbouring blocks are better joined.
    joins_blocks: ClassVar[bool] = False

    @property
    def scales_signal(self) -> bool:
        """Whether the features depend on the range of the training recordings."""
        return False

    @property
    @abstractmethod
    def samples_needed(self) -> int: ...

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def extract(self, block: Block) -> Floats:
        """[recordings, channels, windows, features]."""

    def __call__(self, block: Block, signal_range: SignalRange) -> Floats:
        if self.scales_signal:
            low, high = np.array(signal_range, np.float32)[..., None]
            block = Block((block.values - low) / np.where(high > low, high - low, 1), block.shaft_rates)
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.extract(block).astype(np.float32, order="C"), copy=False)


@dataclass(frozen=True)
class AsGiven(Extractor):
    """Each sample or sequence step is a window, whose features are the channels."""

    samples_needed = 1

    def names(self) -> list[str]:
        return ["value"]

    def extract(self, block: Block) -> Floats:
        return block.values[..., None]


@dataclass(frozen=True)
class Windowing:
    length: int
    overlap: int = 0
    resampling: float = 1
    median_span: int = 1
    mean_span: int = 1


@dataclass(frozen=True)
class PerWindow(Extractor):
    windowing: Windowing

    keep = True

    @property
    def samples_needed(self) -> int:
        return int(np.ceil(self.windowing.length / self.windowing.resampling))

    @abstractmethod
    def describe(self, windows: Floats, shaft_rate: float) -> Floats:
        """[windows, features] from [windows, length]."""

    def extract(self, block: Block) -> Floats:
        # Overlapping windows are copies, so they are made a few at a time.
        count, parts = len(block.values), []
        together = 1 if np.isfinite(block.shaft_rates).any() else max(1, _SAMPLES_PER_PASS // block.values[0].size)
        for start in range(0, count, together):
            windows = self.windows(block.values[start : start + together])
            shaft_rate = block.shaft_rates[start] / self.windowing.resampling
            per_pass = max(1, _SAMPLES_PER_PASS // windows[:, :, 0].size)
            passes = (windows[:, :, first : first + per_pass] for first in range(0, windows.shape[2], per_pass))
            described = [
                self.describe(some.reshape(-1, some.shape[3]), shaft_rate).reshape(*some.shape[:3], -1)
                for some in passes
            ]
            parts.append(np.concatenate(described, axis=2))
        return np.concatenate(parts)

    def windows(self, values: Floats) -> Floats:
        settings = self.windowing
        signal = smooth(resample(values, 1, settings.resampling), settings.median_span, settings.mean_span)
        return cut(signal, settings.length, settings.length - settings.overlap)


@dataclass(frozen=True)
class LogSpectrum(PerWindow):
    segment: int

    keep = False

    def names(self) -> list[str]:
        return [f"log_power_{index}" for index in range(self.segment // 2 + 1)]

    def describe(self, windows: Floats, shaft_rate: float) -> Floats:
        from aerotune.signals.spectra import log_spectrum

        return log_spectrum(windows, self.segment)
