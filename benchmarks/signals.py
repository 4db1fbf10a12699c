"""Preparation, beside vectorised NumPy and SciPy, on one core."""

import timeit

import numpy as np
from threadpoolctl import threadpool_limits

from aerotune.signals import denoising, outliers, statistics
from aerotune.trainables.rwi_lstm.layers import DETECTORS
from benchmarks.plain import denoising as plain_denoising
from benchmarks.plain import outliers as plain_outliers
from benchmarks.plain import statistics as plain_statistics
from benchmarks.tables import print_table


def row(title, work, ours, plain):
    """`work` takes a module. Both must give the same result."""
    np.testing.assert_allclose(work(ours), work(plain), rtol=1e-2, atol=1e-3)
    seconds = [min(timeit.repeat(lambda own=own: work(own), number=1, repeat=5)) for own in (ours, plain)]
    return [title, *seconds, f"{seconds[1] / seconds[0]:.1f}x"]


def main():
    random, rows = np.random.default_rng(0), []
    for count, length in ((8000, 256), (2000, 2500), (200, 8192), (16, 65_536)):
        x, title = (
            random.standard_normal((count, length), np.float32),
            f"The 15 features, {count:,} windows of {length:,}",
        )
        rows.append(row(title, lambda module, x=x: module.statistics(x), statistics, plain_statistics))
    for count, length in ((878, 148), (40, 3250)):
        # Features are seldom Gaussian: these drift, and have heavy tails.
        tables = random.standard_t(4, (count, length, 15)) + random.normal(0, 0.1, (count, length, 15)).cumsum(axis=1)
        size = f"{count} recordings of {length:,} x 15"
        rows.append(
            row(f"Denoising, {size}", lambda module, x=tables: module.denoise(x, 1), denoising, plain_denoising)
        )

        def flags(module, x=tables):
            return [module.find_outliers(own, DETECTORS, 0.1) for own in x]

        rows.append(row(f"Eight outlier detectors, {size}", flags, outliers, plain_outliers))
    print_table(["", "seconds", "NumPy and SciPy", "ratio"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
