"""The RWI paper's fifteen features: eleven of the waveform, and four of its spectral kurtosis."""

from typing import Any

import numpy as np

from aerotune.arrays import Floats
from aerotune.signals.spectral_kurtosis import spectral_kurtosis
from aerotune.vectors.jit import loops
from aerotune.vectors.lanes import REGISTER
from aerotune.vectors.memory import readable, round_up

_MOMENTS = ("mean", "std", "skewness", "kurtosis")
_SHAPE = ("peak_to_peak", "rms", "crest_factor", "shape_factor", "impulse_factor", "margin_factor", "energy")
NAMES = (*_MOMENTS, *_SHAPE, *(f"spectral_kurtosis_{moment}" for moment in _MOMENTS))

# About this many samples are taken at a time, so that they stay in the CPU's cache.
_SAMPLES_PER_PASS = 2**17


def statistics(windows: Floats) -> Floats:
    """[windows, 15] from [windows, length]. A ratio with nothing to divide by is 0."""
    count, length = windows.shape
    features = np.empty((count, len(NAMES)))
    per_pass = round_up(max(1, _SAMPLES_PER_PASS // length), REGISTER)
    for start in range(0, count, per_pass):
        some = readable(windows[start : start + per_pass])
        _describe(some, spectral_kurtosis(some), features[start : start + per_pass])
    return features


@loops
def _ratio(above: float, below: float) -> float:
    return above / below if below > 0 else 0.0


@loops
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


@loops
def _describe(windows: Any, kurtosis: Any, out: Any) -> None:
    length = windows.shape[1]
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
        _moments(kurtosis[row], out[row, 11:])
