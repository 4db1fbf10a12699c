"""Smoothing a signal and cutting it into windows."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aerotune.arrays import Floats


def cut(signal: Floats, length: int, hop: int) -> Floats:
    """A view [..., windows, length] of `signal`. Samples after the last whole window are left out."""
    windows: Floats = sliding_window_view(signal, length, axis=-1)[..., ::hop, :]
    return windows


def smooth(signal: Floats, median_span: int, mean_span: int) -> Floats:
    """A moving median and then a moving average. A span of 1 skips either."""
    from scipy import ndimage

    if median_span > 1:
        # SciPy's fast running median takes one-dimensional input only.
        rows = signal.reshape(-1, signal.shape[-1])
        signal = np.stack([ndimage.median_filter(row, median_span, mode="nearest") for row in rows]).reshape(
            signal.shape
        )
    if mean_span > 1:
        signal = ndimage.uniform_filter1d(signal, mean_span, mode="nearest")
    return signal


def hann(length: int) -> Floats:
    """The periodic Hann taper."""
    return np.hanning(length + 1)[:-1].astype(np.float32)
