"""`aerotune.signals.statistics`, plainly."""

import numpy as np
from scipy import signal, stats


def statistics(x):
    def moments(values):
        return [
            values.mean(axis=1),
            values.std(axis=1, ddof=1),
            stats.skew(values, axis=1),
            stats.kurtosis(values, axis=1, fisher=False),
        ]

    energy, size, peak = (x * x).sum(axis=1), np.abs(x).mean(axis=1), x.max(axis=1)
    rms = np.sqrt(energy / x.shape[1])
    power = signal.spectrogram(x, window="hann", nperseg=128, noverlap=102, detrend=False)[2]
    frames = power.shape[2]
    kurtosis = (frames + 1) / (frames - 1) * (power**2).mean(axis=2) / power.mean(axis=2) ** 2 - 2
    kurtosis[:, :2] = kurtosis[:, -2:] = 0
    shape = [np.ptp(x, axis=1), rms, peak / rms, rms / size, peak / size, peak / size**2, energy]
    return np.column_stack([*moments(x), *shape, *moments(kurtosis)])
