"""Empirical-Bayes wavelet denoising with the quasi-Cauchy prior (Johnstone and Silverman, 2005)."""

import math
from typing import Any

import numpy as np
import pywt

from aerotune.arrays import Floats
from aerotune.vectors.jit import loops

WAVELET = "sym4"
_MOST_STEPS, _TOLERANCE = 60, 1e-9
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
    finest = np.sort(np.abs(details[-1]), axis=-1)
    median = (finest[..., (finest.shape[-1] - 1) // 2] + finest[..., finest.shape[-1] // 2]) / 2
    noise = np.maximum(median / 0.67449, 1e-9)[..., None]
    shrunk = [noise * posterior_median(z, prior_weight(z)) for z in (detail / noise for detail in details)]
    restored: Floats = pywt.waverec([approximation, *shrunk], WAVELET)[..., :length]
    return np.moveaxis(restored, -1, axis).astype(series.dtype)


def prior_weight(z: Floats) -> Floats:
    """The likeliest share of non-zero coefficients along the last axis, as [..., 1].

    It is at least the share whose threshold is the universal one, sqrt(2 ln n).
    """
    squared = np.clip(z * z, 1e-12, 200)
    excess = np.minimum(np.expm1(squared / 2) / squared - 1, 1e20)  # marginal over null density, less one
    t = math.sqrt(2 * math.log(z.shape[-1]))
    lowest = 1 / (1 + 2 * (_below(t) - t * _density(t) - 0.5) / (t * t * math.exp(-t * t / 2)))
    return _likeliest(np.ascontiguousarray(excess).reshape(-1, z.shape[-1]), lowest).reshape(*z.shape[:-1], 1)


def posterior_median(z: Floats, weight: Floats) -> Floats:
    """The median of each coefficient's posterior, for unit noise. `weight` is one for each series."""
    return _medians(np.ascontiguousarray(z).reshape(-1, z.shape[-1]), weight.ravel().astype(float)).reshape(z.shape)


@loops
def _density(z: float) -> float:
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@loops
def _below(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


@loops
def _likeliest(excess: Any, lowest: float) -> Floats:
    """Newton's method on the likelihood's slope, which falls as the weight grows, within a bracket."""
    weights = np.empty(len(excess))
    for row in range(len(excess)):
        weight, low, high = lowest, lowest, 1.0
        for _ in range(_MOST_STEPS):
            slope = curvature = 0.0
            for at in range(excess.shape[1]):
                term = excess[row, at] / (1 + weight * excess[row, at])
                slope += term
                curvature += term * term
            low, high = (weight, high) if slope > 0 else (low, weight)
            before, weight = weight, min(1.0, weight + slope / curvature)
            if not low <= weight <= high:
                weight = (low + high) / 2
            if abs(weight - before) < _TOLERANCE * weight:
                break
        weights[row] = weight
    return weights


@loops
def _median(size: float, weight: float) -> float:
    """Of one coefficient's size, by Newton's method within a bracket."""
    if size >= _LARGE:
        return size - 2 / size
    half = (1 + math.exp(-size * size / 2) * (size * size * (1 / weight - 1) - 1)) / 2
    if _below(size) - _density(size) * (math.sqrt(math.pi / 2) + size) <= half:
        return 0.0
    median, low, high = max(size / 2, size - 2 / size), 0.0, size
    for _ in range(_MOST_STEPS):
        mills_ratio, density = _below(-median) / _density(median), _density(size - median)
        surplus = _below(size - median) + density * ((size * median - 1) * mills_ratio - size) - half
        low, high = (median, high) if surplus > 0 else (low, median)
        before, median = median, median + surplus / (density * size * size * (1 - median * mills_ratio))
        if not low <= median <= high:
            median = (low + high) / 2
        if abs(median - before) < _TOLERANCE:
            break
    return median if median >= 1e-7 else 0.0


@loops
def _medians(z: Any, weights: Any) -> Floats:
    medians = np.zeros(z.shape)
    for row in range(len(z)):
        # Most coefficients lie under the threshold, and one that does so settles all smaller ones.
        under = 0.0
        for at in range(z.shape[1]):
            size = abs(z[row, at])
            if size > under:
                medians[row, at] = math.copysign(_median(size, weights[row]), z[row, at])
                if medians[row, at] == 0:
                    under = size
    return medians
