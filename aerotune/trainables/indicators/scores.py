"""What makes a health indicator (HI) useful. Monotonicity, trendability and prognosability follow Coble (2010)."""

from collections.abc import Callable

import numpy as np

from aerotune.arrays import Flags, Floats
from aerotune.trainables.indicators.fleet import History

THRESHOLD = 0.5
# Without limits, this share at the start of each unit's history stands for normal.
EARLY = 0.2
# Normal cycles far outnumber abnormal ones, so a point of false alarms costs as much as four of misses.
_FALSE_ALARM_COST = 4
_GRADING_SHARE = 0.25
_MIN_CYCLES = 3
_COMMON_LENGTH = 100


def normal_cycles(history: History, limited: bool) -> Flags:
    return ~history.broke_limit if limited else history.ages <= EARLY


def _ranks(values: Floats) -> Floats:
    """Centred, with ties sharing their mean rank. In NumPy, since Tune's actors score every step."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - (counts + 1) / 2)[inverse] - (len(values) - 1) / 2
    return ranks


def spearman(first: Floats, second: Floats) -> float:
    a, b = _ranks(first), _ranks(second)
    return float(a @ b / np.sqrt((a @ a) * (b @ b))) if a.any() and b.any() else 0.0


def _histories(hi: Floats, history: History) -> list[Floats]:
    return [values for values in history.by_unit(hi) if len(values) >= _MIN_CYCLES]


def _mean(values: Floats | Flags | list[float]) -> float:
    return float(np.mean(values)) if np.size(values) else 0.0


def miss_rate(hi: Floats, history: History, limited: bool) -> float:
    return _mean(hi[history.broke_limit] >= THRESHOLD)


def false_alarm_rate(hi: Floats, history: History, limited: bool) -> float:
    return _mean(hi[normal_cycles(history, limited)] < THRESHOLD)


def grading(hi: Floats, history: History, limited: bool) -> float:
    """How well the HI ranks abnormal cycles by their severity, from -1 to 1."""
    return spearman(-hi[history.broke_limit], history.severity[history.broke_limit])


def age_correlation(hi: Floats, history: History, limited: bool) -> float:
    """Spearman's correlation with the cycle's number, averaged over units. -1 is a steady fall."""
    _, units, counts = np.unique(history.units, return_inverse=True, return_counts=True)
    by_age, by_value = np.lexsort((history.ages, units)), np.lexsort((hi, units))
    # In either order the units follow each other, so a rank is a place less its unit's middle.
    unit, values, places = units[by_value], hi[by_value], np.empty(len(hi))
    ranks = np.arange(len(hi)) - (np.cumsum(counts) - (counts + 1) / 2)[unit]
    ties = np.cumsum((np.diff(values, prepend=np.nan) != 0) | (np.diff(unit, prepend=-1) != 0)) - 1
    places[by_age], tied = ranks, (np.bincount(ties, ranks) / np.bincount(ties))[ties]
    both, own, ages = (np.bincount(unit, terms) for terms in (tied * places[by_value], tied**2, ranks**2))
    return _mean(np.divide(both, np.sqrt(own * ages), out=np.zeros(len(counts)), where=own > 0)[counts >= _MIN_CYCLES])


def usefulness(hi: Floats, history: History, limited: bool) -> float:
    """With limits: catching, grading and few false alarms. Without: falling with age. From 0 to 1."""
    if not limited:
        return (1 - age_correlation(hi, history, limited)) / 2
    caught = 1 - miss_rate(hi, history, limited)
    quiet = (1 - false_alarm_rate(hi, history, limited)) ** _FALSE_ALARM_COST
    return caught * quiet * (1 - _GRADING_SHARE * (1 - max(0, grading(hi, history, limited))))


def monotonicity(hi: Floats, history: History, limited: bool) -> float:
    return _mean([abs(np.sign(np.diff(values)).mean()) for values in _histories(hi, history)])


def trendability(hi: Floats, history: History, limited: bool) -> float:
    """The weakest correlation between any two units' histories, stretched to one length."""
    grid = np.linspace(0, 1, _COMMON_LENGTH)
    curves = [np.interp(grid, np.linspace(0, 1, len(values)), values) for values in _histories(hi, history)]
    if len(curves) < 2 or not np.ptp(curves, axis=1).all():
        return 0.0
    return float(np.abs(np.corrcoef(curves)).min())


def prognosability(hi: Floats, history: History, limited: bool) -> float:
    """How alike the units' last values are, against how far they have come."""
    first, last = np.array([(values[0], values[-1]) for values in _histories(hi, history)]).reshape(-1, 2).T
    travelled = _mean(np.abs(first - last))
    return float(np.exp(-last.std(ddof=1) / travelled)) if travelled and len(last) > 1 else 0.0


Score = Callable[[Floats, History, bool], float]
# The scores that a search can maximise, the default first.
METRICS: dict[str, Score] = {
    score.__name__: score for score in (usefulness, monotonicity, trendability, prognosability)
}


def step_scores(limited: bool) -> dict[str, Score]:
    """The scores that are cheap enough for every step, and that mean something on this data."""
    chosen = (usefulness, false_alarm_rate, *((miss_rate, grading) if limited else (age_correlation,)))
    return {score.__name__: score for score in chosen}
