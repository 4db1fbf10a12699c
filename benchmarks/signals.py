"""Preparation, beside vectorised NumPy and SciPy, on one core."""

import timeit

import numpy as np
from scipy import signal, stats
from threadpoolctl import threadpool_limits

from aerotune.signals.compression import compress
from aerotune.signals.denoising import denoise
from aerotune.signals.hybrid_sampling import HybridSampler
from aerotune.signals.outliers import find_outliers
from aerotune.signals.statistics import statistics
from aerotune.trainables.rwi_lstm.layers import DETECTORS
from benchmarks.tables import print_table


def plain_statistics(x):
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


def seconds(function):
    function()
    return min(timeit.repeat(function, number=1, repeat=5))


def main():
    random, rows = np.random.default_rng(0), []
    for count, length in ((2000, 2500), (200, 8192), (8000, 256), (1000, 1001), (16, 65_536)):
        x = random.standard_normal((count, length), np.float32)
        np.testing.assert_allclose(statistics(x), plain_statistics(x), rtol=1e-2, atol=1e-3)
        ours, plain = seconds(lambda x=x: statistics(x)), seconds(lambda x=x: plain_statistics(x))
        rows.append([f"{count:,} windows of {length:,}", ours, plain, f"{plain / ours:.1f}x"])
    print_table(["the 15 features", "seconds", "NumPy and SciPy", "ratio"], rows)

    # These are vectorised NumPy already, so what counts is their cost beside a sweep's.
    table, frames = (
        random.standard_normal((878, 148, 15), np.float32),
        random.standard_normal((2271, 96, 640), np.float32),
    )
    labels = np.arange(2271) % 8 == 0
    layers = {
        "denoising, 130,000 rows": lambda: denoise(table, axis=1),
        "eight outlier detectors, 130,000 rows": lambda: [find_outliers(own, DETECTORS, 0.1) for own in table],
        "frame-wise compression, 2,271 x 61,440": lambda: compress(frames, 0.2, 0),
        "hybrid sampling, 2,271 x 4,096": lambda: HybridSampler().fit(frames.reshape(2271, -1)[:, :4096], labels),
    }
    print_table(
        ["once for each distinct preparation", "seconds"], [[name, seconds(layer)] for name, layer in layers.items()]
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
