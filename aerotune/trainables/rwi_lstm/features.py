"""Layer 3: the paper's fifteen statistics, and the spectral and envelope features beyond it."""

from dataclasses import dataclass

import numpy as np

from aerotune.arrays import Floats
from aerotune.trainables.preparation.extractors import PerWindow

BANDS = 16


@dataclass(frozen=True)
class Statistics(PerWindow):
    # The other features are logs or ratios, where scaling the signal changes nothing that feature scaling keeps.
    scale_signal: bool
    remove_offset: bool

    @property
    def scales_signal(self) -> bool:
        return self.scale_signal

    def windows(self, values: Floats) -> Floats:
        return super().windows(values - values.mean(axis=-1, keepdims=True) if self.remove_offset else values)

    def names(self) -> list[str]:
        from aerotune.signals.statistics import NAMES

        return list(NAMES)

    def describe(self, windows: Floats, shaft_rate: float) -> Floats:
        from aerotune.signals.statistics import statistics

        return statistics(windows)


@dataclass(frozen=True)
class Bands(PerWindow):
    def names(self) -> list[str]:
        return [f"band_{band}" for band in range(BANDS)]

    def describe(self, windows: Floats, shaft_rate: float) -> Floats:
        from aerotune.signals.spectra import log_band_energies

        return log_band_energies(windows, BANDS)


@dataclass(frozen=True)
class Envelope(PerWindow):
    """At the bearing's fault orders where they are known, and otherwise in fixed bands."""

    orders: tuple[float, ...]
    harmonics: int
    carrier: str

    def names(self) -> list[str]:
        from aerotune.signals.spectra import CARRIERS, ENVELOPE_BANDS, telling_harmonics

        places = [f"order_{order:g}_x{multiple}" for order, multiple in telling_harmonics(self.orders, self.harmonics)]
        places = places or [f"band_{band}" for band in range(ENVELOPE_BANDS)]
        return [
            f"envelope_{carrier}_{place}"
            for carrier in CARRIERS
            if self.carrier in (carrier, "both")
            for place in places
        ]

    def describe(self, windows: Floats, shaft_rate: float) -> Floats:
        from aerotune.signals.spectra import CARRIERS, envelope_bands, envelope_orders, telling_harmonics

        windows, harmonics = np.ascontiguousarray(windows), telling_harmonics(self.orders, self.harmonics)
        both = envelope_orders(windows, shaft_rate, harmonics) if harmonics else envelope_bands(windows)
        return both.reshape(len(windows), -1) if self.carrier == "both" else both[:, CARRIERS.index(self.carrier)]
