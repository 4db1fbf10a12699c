"""Features from a window's spectrum and from the spectrum of its envelope."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from aerotune.arrays import Floats, Ints
from aerotune.signals.windows import cut, hann

ENVELOPE_BANDS = 12
CARRIERS = ("high", "whitened")
# Rolling elements slip, so a fault's frequency lies this close to its nominal value.
_SLIP = 0.015
_TINY = np.float32(1e-30)


def power_spectrum(windows: Floats) -> Floats:
    """The power in each bin of the tapered windows, after taking out their means."""
    spectrum = fft.rfft((windows - windows.mean(axis=-1, keepdims=True)) * hann(windows.shape[-1]))
    power: Floats = spectrum.real**2 + spectrum.imag**2
    return power


def log_spectrum(windows: Floats, segment: int) -> Floats:
    """The log of Welch's estimate, from half-overlapping segments: [..., segment // 2 + 1]."""
    return _log(power_spectrum(cut(windows, segment, max(1, segment // 2))).mean(axis=-2))


def log_band_energies(windows: Floats, bands: int) -> Floats:
    """The log of the mean power in equal bands up to half the sample rate: [..., bands]."""
    power = power_spectrum(windows)[..., 1:]
    return _log(_band_means(power, np.arange(bands) * power.shape[-1] // bands))


def envelope_bands(windows: Floats) -> Floats:
    """How strongly each carrier is modulated, in bands of rising width: [windows, carriers, bands]."""
    power = _envelope_power(windows)[..., 1 : windows.shape[-1] // 8]
    starts = np.geomspace(1, power.shape[-1], ENVELOPE_BANDS + 1)[:-1].astype(int) - 1
    starts = np.maximum(starts, np.arange(ENVELOPE_BANDS)).clip(max=power.shape[-1] - 1)
    return _log(_band_means(power, starts))


def telling_harmonics(orders: Sequence[float], count: int) -> list[tuple[float, int]]:
    """Each order with its first multiples, less those that another order's multiple could be taken for."""
    every = [(order, multiple) for order in orders for multiple in range(1, count + 1)]

    def is_shared(order: float, multiple: int) -> bool:
        return any(other != order and abs(other * k / (order * multiple) - 1) < 2 * _SLIP for other, k in every)

    return [(order, multiple) for order, multiple in every if multiple == 1 or not is_shared(order, multiple)]


def envelope_orders(windows: Floats, shaft_rate: float, harmonics: Sequence[tuple[float, int]]) -> Floats:
    """How far the envelope spectrum stands above its surroundings at each fault order's harmonics.

    `shaft_rate` is in turns per sample. The result, [windows, carriers, harmonics], is a log
    ratio, so it does not depend on the sensor's gain or on where the structure resonates.
    """
    power = _envelope_power(windows)

    def around(centre: float, reach: float) -> Floats:
        low = int(np.clip(round(centre - reach), 1, power.shape[-1] - 1))
        return power[..., low : max(low, round(centre + reach)) + 1]

    heights = []
    for order, multiple in harmonics:
        centre = multiple * order * shaft_rate * windows.shape[-1]
        peak = around(centre, max(0.5, _SLIP * centre)).max(axis=-1)
        floor = np.median(around(centre, max(6, 0.3 * centre / multiple)), axis=-1)
        heights.append(np.log1p(peak / (floor + _TINY)))
    return np.stack(heights, axis=-1)


def _envelope_power(windows: Floats) -> Floats:
    """Spectra [windows, carriers, bins] of the squared envelope, relative to its mean.

    One carrier is the band above an eighth of the sample rate, where impacts ring and shaft tones are
    absent. The other is the whole band with its spectrum flattened, which suppresses tones and
    resonances alike (Smith and Randall, 2015, call this cepstrum prewhitening).
    """
    length = windows.shape[-1]
    spectrum = fft.rfft(windows)
    spectrum[..., 0] = 0
    high = spectrum * (np.arange(spectrum.shape[-1]) >= length // 8)
    # With the negative frequencies left at zero, the inverse transform is the analytic signal.
    analytic = fft.ifft(np.stack([high, spectrum / (np.abs(spectrum) + _TINY)], axis=-2), length)
    squared = analytic.real**2 + analytic.imag**2
    return power_spectrum(squared / (squared.mean(axis=-1, keepdims=True) + _TINY))


def _band_means(power: Floats, starts: Ints) -> Floats:
    widths = np.diff(starts, append=power.shape[-1]).clip(min=1)
    means: Floats = np.add.reduceat(power, starts, axis=-1) / widths.astype(power.dtype)
    return means


def _log(power: Floats) -> Floats:
    # A floor 100 dB under the strongest bin keeps rounding noise out of the features, in any unit.
    logs: Floats = np.log(power + power.max(axis=-1, keepdims=True) * np.float32(1e-10) + _TINY)
    return logs
