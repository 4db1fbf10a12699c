"""`aerotune.signals.denoising`, plainly."""

import numpy as np
import pywt
from scipy import special

WAVELET = "sym4"
_BISECTIONS = 30
_LARGE = 20


def denoise(series, axis=-1):
    length = series.shape[axis]
    levels = pywt.dwt_max_level(length, WAVELET)
    if levels == 0:
        return series
    approximation, *details = pywt.wavedec(np.moveaxis(series, axis, -1).astype(float), WAVELET, level=levels)
    noise = np.maximum(np.median(np.abs(details[-1]), axis=-1, keepdims=True) / 0.67449, 1e-09)
    shrunk = [noise * posterior_median(z, prior_weight(z)) for z in (detail / noise for detail in details)]
    restored = pywt.waverec([approximation, *shrunk], WAVELET)[..., :length]
    return np.moveaxis(restored, -1, axis).astype(series.dtype)


def prior_weight(z):
    squared = np.clip(z * z, 1e-12, 200)
    excess = np.minimum(np.expm1(squared / 2) / squared - 1, 1e20)
    t = np.sqrt(2 * np.log(z.shape[-1]))
    lowest = 1 / (1 + 2 * (special.ndtr(t) - t * _density(t) - 0.5) / (t * t * np.exp(-t * t / 2)))

    def likelihood_rises(log_weight):
        return (excess / (1 + np.exp(log_weight) * excess)).sum(axis=-1, keepdims=True) > 0

    zeros = np.zeros((*z.shape[:-1], 1))
    return np.exp(_bisect(likelihood_rises, zeros + np.log(lowest), zeros))


def posterior_median(z, weight):
    size = np.abs(z)
    half = (1 + np.exp(-size * size / 2) * (size * size * (1 / weight - 1) - 1)) / 2

    def median_is_above(m, a, target):
        mills_ratio = np.sqrt(np.pi / 2) * special.erfcx(m / np.sqrt(2))
        return special.ndtr(a - m) + _density(a - m) * ((a * m - 1) * mills_ratio - a) > target

    median = np.where(size >= _LARGE, size - 2 / np.maximum(size, _LARGE), 0)
    solve = (size < _LARGE) & median_is_above(np.zeros(1), size, half)
    a, target = (size[solve], half[solve])
    median[solve] = _bisect(lambda m: median_is_above(m, a, target), np.zeros_like(a), a)
    return np.sign(z) * np.where(median < 1e-07, 0, median)


def _density(z):
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def _bisect(root_is_above, low, high):
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        above = root_is_above(middle)
        low, high = (np.where(above, middle, low), np.where(above, high, middle))
    return (low + high) / 2
