"""`aerotune.signals.outliers`, plainly."""

import math
from itertools import islice

import numpy as np
from scipy import ndimage, special

MIN_ROWS = 10
_SIGNIFICANCE = 0.05
_MAD_TO_DEVIATION = 1 / special.ndtri(0.75)
_THREE_SIGMA_TAIL = 2 * special.ndtr(-3)


def _median_bounds(table):
    centre = np.median(table, axis=0)
    reach = 3 * _MAD_TO_DEVIATION * np.median(np.abs(table - centre), axis=0)
    return (centre - reach, centre + reach)


def _mean_bounds(table):
    centre, reach = (table.mean(axis=0), 3 * table.std(axis=0, ddof=1))
    return (centre - reach, centre + reach)


def _quartile_bounds(table):
    lower, upper = np.quantile(table, [0.25, 0.75], axis=0, method="hazen")
    return (lower - 1.5 * (upper - lower), upper + 1.5 * (upper - lower))


def _peel(table):
    rest = np.sort(table, axis=0)
    for n in range(len(table), 2, -1):
        t = special.stdtrit(n - 2, 1 - _SIGNIFICANCE / (2 * n))
        centre = rest.mean(axis=0)
        reach = (n - 1) / math.sqrt(n) * t / math.sqrt(n - 2 + t * t) * rest.std(axis=0, ddof=1)
        below, above = (centre - rest[0], rest[-1] - centre)
        yield (np.array([centre - reach, centre + reach]), np.maximum(below, above) > reach)
        rest = np.where(below > above, rest[1:], rest[:-1])


def _grubbs_bounds(table):
    chosen, failing = (np.empty((2, table.shape[1])), np.ones(table.shape[1], bool))
    for bounds, broken in _peel(table):
        chosen[:, failing] = bounds[:, failing]
        failing &= broken
        if not failing.any():
            break
    return (chosen[0], chosen[1])


def _gesd_bounds(table):
    chosen, broken_before = (np.empty((2, table.shape[1])), np.ones(table.shape[1], bool))
    for bounds, broken in islice(_peel(table), math.ceil(len(table) / 10)):
        chosen[:, broken | broken_before] = bounds[:, broken | broken_before]
        broken_before = broken
    return (chosen[0], chosen[1])


BOUNDS = {
    "median": _median_bounds,
    "mean": _mean_bounds,
    "quartiles": _quartile_bounds,
    "grubbs": _grubbs_bounds,
    "gesd": _gesd_bounds,
}


def _standardised(table):
    deviation = table.std(axis=0, ddof=1)
    return (table - table.mean(axis=0)) / np.where(deviation > 0, deviation, 1)


def flag(table, detector):
    if detector in BOUNDS:
        lower, upper = BOUNDS[detector](table)
        flags = np.asarray(((table < lower) | (table > upper)).any(axis=1))
    elif detector == "mahalanobis":
        axes, spreads, _ = np.linalg.svd(_standardised(table), full_matrices=False)
        axes = axes[:, spreads > 1e-08 * spreads[0]]
        flags = (len(table) - 1) * (axes**2).sum(axis=1) > special.chdtri(max(1, axes.shape[1]), _THREE_SIGMA_TAIL)
    else:
        distances = np.linalg.norm(_standardised(table), {"euclidean": 2, "minkowski": 3}[detector], axis=1)
        flags = distances > _mean_bounds(distances)[1]
    return flags


def find_outliers(table, detectors, max_share, span=0):
    outliers = np.zeros(len(table), bool)
    if len(table) < MIN_ROWS:
        return outliers
    table = table.astype(float)
    if span:
        table = table - ndimage.median_filter(table, size=(min(span, len(table)), 1), mode="reflect")
    votes = np.sum([flag(table, detector) for detector in detectors], axis=0)
    worst = np.lexsort((-np.abs(_standardised(table)).max(axis=1), -votes))[: int(max_share * len(table) + 1e-09)]
    outliers[worst] = votes[worst] > 0
    return outliers
