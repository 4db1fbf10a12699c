"""Empirical-Bayes wavelet denoising with the quasi-Cauchy prior (Johnstone and Silverman, 2005)."""

from collections.abc import Callable

import numpy as np
import pywt
from scipy import special

from aerotune.arrays import Flags, Floats

WAVELET = "sym4"
_BISECTIONS = 30
# From here on, z - 2 / z is the posterior median to four decimals.
_LARGE = 20


def denoise(series: Floats, axis: int = -1) -> Floats:
    """Shrink each series' detail coefficients to their posterior medians. Under 14 points, nothing changes."""
    length = series.shape[axis]
    levels = pywt.dwt_max_level(length, WAVELET)
    if levels == 0:
        return series
    # A copy, since PyWavelets refuses the read-only arrays of Ray's object store.
    approximation, *details = pywt.wavedec(np.moveaxis(series, axis, -1).astype(float), WAVELET, level=levels)
    noise = np.maximum(np.median(np.abs(details[-1]), axis=-1, keepdims=True) / 0.67449, 1e-9)
    shrunk = [noise * posterior_median(z, prior_weight(z)) for z in (detail / noise for detail in details)]
    restored: Floats = pywt.waverec([approximation, *shrunk], WAVELET)[..., :length]
    return np.moveaxis(restored, -1, axis).astype(series.dtype)


def prior_weight(z: Floats) -> Floats:
    """The likeliest share of non-zero coefficients along the last axis, as [..., 1].

    It is at least the share whose threshold is the universal one, sqrt(2 ln n).
    """
    squared = np.clip(z * z, 1e-12, 200)
    excess = np.minimum(np.expm1(squared / 2) / squared - 1, 1e20)  # marginal over null density, less one
    t = np.sqrt(2 * np.log(z.shape[-1]))
    lowest = 1 / (1 + 2 * (special.ndtr(t) - t * _density(t) - 0.5) / (t * t * np.exp(-t * t / 2)))

    def likelihood_rises(log_weight: Floats) -> Flags:
        rises: Flags = (excess / (1 + np.exp(log_weight) * excess)).sum(axis=-1, keepdims=True) > 0
        return rises

    zeros = np.zeros((*z.shape[:-1], 1))
    return np.exp(_bisect(likelihood_rises, zeros + np.log(lowest), zeros))


def posterior_median(z: Floats, weight: Floats) -> Floats:
    """The median of each coefficient's posterior, for unit noise."""
    size = np.abs(z)
    half = (1 + np.exp(-size * size / 2) * (size * size * (1 / weight - 1) - 1)) / 2

    def median_is_above(m: Floats, a: Floats, target: Floats) -> Flags:
        mills_ratio = np.sqrt(np.pi / 2) * special.erfcx(m / np.sqrt(2))
        above: Flags = special.ndtr(a - m) + _density(a - m) * ((a * m - 1) * mills_ratio - a) > target
        return above

    median = np.where(size >= _LARGE, size - 2 / np.maximum(size, _LARGE), 0)
    # Most coefficients lie under the threshold, so only the others are solved for.
    solve = (size < _LARGE) & median_is_above(np.zeros(1), size, half)
    a, target = size[solve], half[solve]
    median[solve] = _bisect(lambda m: median_is_above(m, a, target), np.zeros_like(a), a)
    signed: Floats = np.sign(z) * np.where(median < 1e-7, 0, median)
    return signed


def _density(z: Floats) -> Floats:
    density: Floats = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    return density


def _bisect(root_is_above: Callable[[Floats], Flags], low: Floats, high: Floats) -> Floats:
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        above = root_is_above(middle)
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return (low + high) / 2
