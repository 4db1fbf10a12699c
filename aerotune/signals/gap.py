"""The gap statistic under k-means (Tibshirani, Walther and Hastie, 2001)."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from aerotune.arrays import Floats


@dataclass(frozen=True)
class Gap:
    """Values for k = 1, 2, ... clusters."""

    gaps: Floats
    errors: Floats

    @property
    def best_k(self) -> int:
        """The fewest clusters whose gap is within one standard error of the highest."""
        highest = self.gaps.argmax()
        return int(np.argmax(self.gaps >= self.gaps[highest] - self.errors[highest])) + 1


def gap_statistic(points: Floats, max_k: int, references: int = 20, seed: int = 0) -> Gap:
    """Compare `points` [n, features] with uniform draws from their box along the principal axes."""
    random = np.random.default_rng(seed)
    centred = points.astype(float) - points.mean(axis=0)
    # Distances do not change under rotation, so the reference draws need not be turned back.
    rotated = centred @ np.linalg.svd(centred, full_matrices=False)[2].T

    def log_dispersions(sample: Floats, starts: int) -> Floats:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            ks = range(1, min(max_k, len(sample) - 1) + 1)
            inertias = [KMeans(k, n_init=starts, random_state=seed).fit(sample).inertia_ for k in ks]
        return np.log(np.maximum(inertias, 1e-300))

    draws = (random.uniform(rotated.min(axis=0), rotated.max(axis=0), rotated.shape) for _ in range(references))
    # Uniform points have no bad local optimum to escape, so one start is enough for them.
    expected = np.array([log_dispersions(draw, starts=1) for draw in draws])
    errors = expected.std(axis=0) * np.sqrt(1 + 1 / references)
    return Gap(expected.mean(axis=0) - log_dispersions(rotated, starts=5), errors)
