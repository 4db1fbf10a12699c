"""The RWI paper's fifteen features: eleven of the waveform, and four of its spectral kurtosis."""

from typing import Any

import numpy as np
from numba import njit
from scipy import fft

from aerotune.arrays import Floats
from aerotune.signals.windows import cut, hann

_MOMENTS = ("mean", "std", "skewness", "kurtosis")
_SHAPE = ("peak_to_peak", "rms", "crest_factor", "shape_factor", "impulse_factor", "margin_factor", "energy")
NAMES = (*_MOMENTS, *_SHAPE, *(f"spectral_kurtosis_{moment}" for moment in _MOMENTS))

_FRAME = 128
# Spectrograms are made for about this many samples at a time, so that they stay in the CPU's cache.
_SAMPLES_PER_PASS = 2**14

_compiled: Any = njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "nnan"})


def statistics(windows: Floats) -> Floats:
    """[windows, 15] from [windows, length]. A ratio with nothing to divide by is 0."""
    count, length = windows.shape
    frame = min(_FRAME, length // 2)
    taper, hop = hann(frame), frame - int(0.8 * frame)
    features = np.empty((count, len(NAMES)))
    per_pass = max(1, _SAMPLES_PER_PASS // length)
    for start in range(0, count, per_pass):
        some = np.array(windows[start : start + per_pass], dtype=np.float32)
        spectra = fft.rfft(cut(some, frame, hop) * taper)
        _describe(some, np.ascontiguousarray(spectra).view(np.float32), features[start : start + per_pass])
    return features


@_compiled  # type: ignore[untyped-decorator]
def _ratio(above: float, below: float) -> float:
    return above / below if below > 0 else 0.0


@_compiled  # type: ignore[untyped-decorator]
def _moments(values: Any, out: Any) -> None:
    """Mean, sample deviation, and the biased skewness and kurtosis, as MATLAB defines them."""
    count, total = len(values), 0.0
    for at in range(count):
        total += values[at]
    mean, second, third, fourth = total / count, 0.0, 0.0, 0.0
    for at in range(count):
        offset = values[at] - mean
        square = offset * offset
        second += square
        third += square * offset
        fourth += square * square
    out[0], out[1] = mean, np.sqrt(second / (count - 1))
    out[2], out[3] = (_ratio(third / count, (second / count) ** 1.5), _ratio(fourth / count, (second / count) ** 2))


@_compiled  # type: ignore[untyped-decorator]
def _describe(windows: Any, spectra: Any, out: Any) -> None:
    """`spectra` is [windows, frames, 2 * bins], with real and imaginary parts side by side."""
    length, frames, bins = windows.shape[1], spectra.shape[1], spectra.shape[2] // 2
    powers, squares, kurtosis = np.empty(bins), np.empty(bins), np.zeros(bins)
    for row in range(len(windows)):
        samples = windows[row]
        low, high, size, energy = samples[0], samples[0], 0.0, 0.0
        for at in range(length):
            low, high = min(low, samples[at]), max(high, samples[at])
            size += abs(samples[at])
            energy += np.float64(samples[at]) ** 2
        size, rms = size / length, np.sqrt(energy / length)
        _moments(samples, out[row])
        out[row, 4], out[row, 5], out[row, 10] = high - low, rms, energy
        out[row, 6], out[row, 7] = _ratio(high, rms), _ratio(rms, size)
        out[row, 8], out[row, 9] = _ratio(high, size), _ratio(high, size * size)

        for at in range(bins):
            powers[at] = squares[at] = 0
        for frame in range(frames):
            parts = spectra[row, frame]
            for at in range(bins):
                power = np.float64(parts[2 * at]) ** 2 + np.float64(parts[2 * at + 1]) ** 2
                powers[at] += power
                squares[at] += power * power
        # The estimate is biased in the two bins at each end, which stay 0.
        for at in range(2, bins - 2):
            peakedness = _ratio(frames * squares[at], powers[at] ** 2)
            kurtosis[at] = (frames + 1) / (frames - 1) * peakedness - 2 if powers[at] > 0 else 0.0
        _moments(kurtosis, out[row, 11:])
