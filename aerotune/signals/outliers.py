"""The RWI paper's eight outlier detectors, on a table [rows, columns].

The first five test each column as MATLAB's `isoutlier` does, and flag a row if any column is out of
bounds. The other three test a row's distance from the centre.
"""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import ndimage, special

from aerotune.arrays import Flags, Floats
from aerotune.vectors.jit import loops

MIN_ROWS = 10
_SIGNIFICANCE = 0.05
_MAD_TO_DEVIATION = 1 / special.ndtri(0.75)
# As rare under a normal distribution as three deviations from the mean.
_THREE_SIGMA_TAIL = 2 * special.ndtr(-3)

_BY_COLUMN = ("median", "mean", "quartiles", "grubbs", "gesd")


@loops
def _quantile(ordered: Any, share: float) -> float:
    """Hazen's, as MATLAB takes it."""
    place = min(max(share * len(ordered) - 0.5, 0), len(ordered) - 1)
    low = int(place)
    return float(ordered[low] + (place - low) * (ordered[min(low + 1, len(ordered) - 1)] - ordered[low]))


@loops
def _peeled(ordered: Any, critical: Any, steps: int, until_sound: bool) -> tuple[float, float]:
    """Grubbs's bounds, as a column loses its farthest point again and again: those after the last that were broken.

    Sums run outwards from the middle, so those of what is left never held the outliers, which would swamp them.
    """
    count, middle = len(ordered), len(ordered) // 2
    offsets, sums = ordered - ordered[middle], np.zeros((count + 1, 2))
    for at in range(middle, count):
        sums[at + 1, 0], sums[at + 1, 1] = sums[at, 0] + offsets[at], sums[at, 1] + offsets[at] ** 2
    for at in range(middle - 1, -1, -1):
        sums[at, 0], sums[at, 1] = sums[at + 1, 0] - offsets[at], sums[at + 1, 1] - offsets[at] ** 2
    low, high, broken_before, bounds = 0, count, True, (0.0, 0.0)
    for step in range(steps):
        centre = (sums[high, 0] - sums[low, 0]) / (high - low)
        squares = max(0.0, sums[high, 1] - sums[low, 1] - (high - low) * centre**2)
        reach = critical[step] * math.sqrt(squares / (high - low - 1))
        below, above = centre - offsets[low], offsets[high - 1] - centre
        broken = max(below, above) > reach
        if broken or broken_before:
            bounds = ordered[middle] + centre - reach, ordered[middle] + centre + reach
        if until_sound and not broken:
            break
        low, high, broken_before = low + (below > above), high - (below <= above), broken
    return bounds


@loops
def _column_bounds(columns: Any, critical: Any) -> Floats:
    """[detectors, 2, columns], in the order of `_BY_COLUMN`, from sorted columns."""
    bounds, count = np.empty((5, 2, len(columns))), columns.shape[1]
    for at in range(len(columns)):
        ordered = columns[at]
        lower, median, upper = _quantile(ordered, 0.25), _quantile(ordered, 0.5), _quantile(ordered, 0.75)
        # The nearest half of the points are neighbours in the order, so two marks walk outwards over them.
        left, right, nearer, farther = count // 2 - 1, count // 2, 0.0, 0.0
        for _ in range(count // 2 + 1):
            goes_left = right == count or (left >= 0 and median - ordered[left] < ordered[right] - median)
            nearer, farther = farther, median - ordered[left] if goes_left else ordered[right] - median
            left, right = left - goes_left, right + (not goes_left)
        reach = 3 * _MAD_TO_DEVIATION * (farther if count % 2 else (nearer + farther) / 2)
        bounds[0, 0, at], bounds[0, 1, at] = median - reach, median + reach
        mean, reach = ordered.mean(), 3 * ordered.std() * math.sqrt(count / (count - 1))
        bounds[1, 0, at], bounds[1, 1, at] = mean - reach, mean + reach
        bounds[2, 0, at], bounds[2, 1, at] = lower - 1.5 * (upper - lower), upper + 1.5 * (upper - lower)
        bounds[3, 0, at], bounds[3, 1, at] = _peeled(ordered, critical, count - 2, True)
        # The generalised test looks for outliers among a tenth of the rows.
        bounds[4, 0, at], bounds[4, 1, at] = _peeled(ordered, critical, math.ceil(count / 10), False)
    return bounds


@lru_cache(maxsize=64)
def _critical_values(count: int) -> Floats:
    """Of Grubbs's test, in deviations, for `count` points and then for one fewer at a time."""
    n = np.arange(count, 2, -1)
    t = special.stdtrit(n - 2, 1 - _SIGNIFICANCE / (2 * n))
    return np.asarray((n - 1) / np.sqrt(n) * t / np.sqrt(n - 2 + t * t))


class Table:
    """Works out once what several detectors need."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    @cached_property
    def bounds(self) -> dict[str, Floats]:
        """Each column's lower and upper bound, by detector."""
        columns = np.sort(np.ascontiguousarray(self.values.T, float))
        return dict(zip(_BY_COLUMN, _column_bounds(columns, _critical_values(len(self.values))), strict=True))

    @cached_property
    def standardised(self) -> Floats:
        centred = self.values - self.values.mean(axis=0)
        deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / (len(centred) - 1))
        return np.asarray(centred / np.where(deviation > 0, deviation, 1))

    def flag(self, detector: str) -> Flags:
        """The rows that one detector finds to be outliers."""
        if detector in _BY_COLUMN:
            lower, upper = self.bounds[detector]
            return np.asarray(((self.values < lower) | (self.values > upper)).any(axis=1))
        standardised = self.standardised
        if detector == "mahalanobis":
            axes, spreads, _ = np.linalg.svd(standardised, full_matrices=False)
            axes = axes[:, spreads > 1e-8 * spreads[0]]
            limit = special.chdtri(max(1, axes.shape[1]), _THREE_SIGMA_TAIL)
            return np.asarray((len(axes) - 1) * np.einsum("ij,ij->i", axes, axes) > limit)
        if detector == "euclidean":
            distances = np.sqrt(np.einsum("ij,ij->i", standardised, standardised))
        else:
            distances = np.cbrt(np.einsum("ij,ij,ij->i", standardised, standardised, np.abs(standardised)))
        return np.asarray(distances > distances.mean() + 3 * distances.std(ddof=1))


def find_outliers(table: Floats, detectors: Sequence[str], max_share: float, span: int = 0) -> Flags:
    """Rows flagged by any detector, at most `max_share` of them: the most often flagged, then the farthest.

    With a `span`, rows are judged against the moving median of that many neighbours, so drift is no outlier.
    """
    outliers = np.zeros(len(table), bool)
    if len(table) < MIN_ROWS:
        return outliers
    table = table.astype(float)
    if span:
        table = table - ndimage.median_filter(table, size=(min(span, len(table)), 1), mode="reflect")
    judged = Table(table)
    votes = np.sum([judged.flag(detector) for detector in detectors], axis=0)
    worst = np.lexsort((-np.abs(judged.standardised).max(axis=1), -votes))[: int(max_share * len(table) + 1e-9)]
    outliers[worst] = votes[worst] > 0
    return outliers
