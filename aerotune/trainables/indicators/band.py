"""From a raw latent to a health indicator (HI): higher is healthier, and the normal band ends at 0.5."""

import numpy as np

from aerotune.arrays import Floats, Ints, State
from aerotune.trainables.indicators.fleet import FleetProblem, History
from aerotune.trainables.indicators.scores import THRESHOLD, normal_cycles
from aerotune.trainables.recipes import TrialError

# The HI of the worst and the best training cycle, which leaves room for new cycles beyond both.
_WORST, _BEST = 0.1, 0.9
_STEP = 1e-9


def _squashed(logits: Floats, centre: float, spread: float) -> Floats:
    """Between -1 and 1. Unlike a sigmoid, it keeps far-out cycles apart."""
    return np.asarray((logits - centre) / (np.abs(logits - centre) + spread))


def fit_band(logits: Floats, history: History, problem: FleetProblem, false_alarm_rate: float) -> State:
    """The band holds the normal training cycles, less `false_alarm_rate` of them."""
    normal = normal_cycles(history, problem.limited)
    if not normal.any():
        raise TrialError("every training cycle breaks a limit, so there is no normal band. Check data.limits")
    centre, spread = float(np.median(logits[normal])), float(logits.std())
    if not spread > 1e-7:
        raise TrialError("its latent is the same for every cycle")
    places = _squashed(logits, centre, spread)
    if problem.two_sided:
        low, high = np.quantile(places[normal], [false_alarm_rate / 2, 1 - false_alarm_rate / 2]) + np.array(
            [-_STEP, _STEP]
        )
        # A side with few abnormal cycles must not make a slight one look as bad as the other side's worst.
        reach = max(-places.min(), places.max(), 0.5 * (1 + max(-low, high)))
        knots, levels = [-1, -reach, low, 0, high, reach, 1], [0, _WORST, THRESHOLD, 1, THRESHOLD, _WORST, 0]
    else:
        # Nothing in training ties the latent's sign to health.
        worse = history.severity if history.broke_limit.any() else history.ages
        spread *= -1 if np.dot(places - places.mean(), worse - worse.mean()) > 0 else 1
        places *= np.sign(spread)
        floor = np.quantile(places[normal], false_alarm_rate) - _STEP
        knots = [-1, min(places.min(), floor - _STEP), floor, max(places.max(), floor + _STEP), 1]
        levels = [0, _WORST, THRESHOLD, _BEST, 1]
    return {"squash": np.array([centre, spread]), "knots": np.array([knots, levels], float)}


def health(logits: Floats, band: State) -> Floats:
    centre, spread = band["squash"]
    knots, levels = band["knots"]
    return np.asarray(np.interp(np.sign(spread) * _squashed(logits, centre, abs(spread)), knots, levels))


def trend(values: Floats, units: Ints, times: Floats, span: float) -> Floats:
    """An exponentially weighted mean of each unit's cycles up to this one. NaN where the HI or the time is."""
    from scipy.signal import lfilter

    smoothed, known = np.full(len(values), np.nan), np.flatnonzero(np.isfinite(values + times))
    order = known[np.lexsort((values[known], times[known], units[known]))]
    keep = 1 - 2 / (span + 1)
    for rows in np.split(order, np.flatnonzero(np.diff(units[order])) + 1) if len(order) else ():
        totals, weights = lfilter([1], [1, -keep], [values[rows], np.ones(len(rows))])
        smoothed[rows] = totals / weights
    return smoothed
