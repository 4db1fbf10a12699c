"""Whether a challenger beats the champion: a paired permutation test over groups.

If the two are equally good, swapping their outputs within any group changes nothing in distribution. The
p-value is the share of such swaps that favour the challenger as much as what was observed.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from aerotune.arrays import Flags, Floats, Ints
from aerotune.trainables.indicators import scores as indicator_scores
from aerotune.trainables.indicators.fleet import History
from aerotune.trainables.scoring.intervals import MIN_GROUPS
from aerotune.trainables.scoring.metrics import METRICS

ERROR_BUDGET = 0.05
# Five groups cannot give a p-value under 1 / 32, so the first contest gets at least that.
_FIRST_SHARE = 0.035
_EXACT_GROUPS = 12
_FEWEST_DRAWS, _MOST_DRAWS, _MOST_SLOW_DRAWS = 2000, 2_000_000, 20_000
_CELLS_PER_PASS = 200_000


def level(earlier_contests: int) -> float:
    """The p-value that a contest must reach. Over all contests on the same groups, these add up to the budget."""
    if not earlier_contests:
        return _FIRST_SHARE
    return (ERROR_BUDGET - _FIRST_SHARE) / (earlier_contests * (earlier_contests + 1))


def groups_needed(alpha: float) -> int:
    return max(MIN_GROUPS, math.ceil(-math.log2(alpha)))


@dataclass(frozen=True)
class Contest:
    """All that a verdict depends on. It is stored with the challenger's version."""

    metric: str
    truth: dict[str, Any]  # `labels`, or the fields of a `History` and `limited`
    groups: Ints  # numbered from 0
    challenger: Floats
    champion: Floats
    alpha: float

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Contest":
        groups, challenger, champion = (np.array(stored[name]) for name in ("groups", "challenger", "champion"))
        truth = {name: np.array(values) for name, values in stored["truth"].items()}
        return cls(stored["metric"], truth, groups.astype(int), challenger, champion, stored["alpha"])

    def score(self, outputs: Floats) -> float:
        if "labels" in self.truth:
            return METRICS[self.metric](self.truth["labels"], outputs)
        history = History(**{name: values for name, values in self.truth.items() if name != "limited"})
        return indicator_scores.METRICS[self.metric](outputs[:, 0], history, bool(self.truth["limited"]))

    def verdict(self) -> dict[str, Any]:
        count = int(self.groups.max(initial=-1)) + 1
        found: dict[str, Any] = {
            "metric": self.metric,
            "groups": count,
            "alpha": self.alpha,
            "p_value": None,
            "better": False,
        }
        if count:
            found |= {"challenger": self.score(self.challenger), "champion": self.score(self.champion)}
        if count >= groups_needed(self.alpha):
            found["p_value"] = p = self._p_value(count)
            found["better"] = p <= self.alpha
        return found

    def _p_value(self, count: int) -> float:
        gains = self._gains(count)
        lead: Callable[[Flags], Floats]
        if gains is None:
            lead, most = self._rescored, _MOST_SLOW_DRAWS
        else:
            # A group on which the two agree is the same swapped or not.
            shares = gains[np.abs(gains) > 1e-12]
            lead, most, count = (lambda swaps: shares.sum() - 2 * (swaps @ shares)), _MOST_DRAWS, len(shares)
        observed = lead(np.zeros((1, count), bool))[0] - 1e-10
        if count <= _EXACT_GROUPS:
            return float(np.mean(lead(np.arange(2**count)[:, None] >> np.arange(count) & 1 > 0) >= observed))
        draws, done, as_good = int(np.clip(20 / self.alpha, _FEWEST_DRAWS, most)), 0, 0
        for swaps in _random_swaps(count, draws):
            done, as_good = done + len(swaps), as_good + int((lead(swaps) >= observed).sum())
            # Once it cannot be reached, more draws would only refine a refusal.
            if as_good + 1 > self.alpha * (draws + 1):
                break
        return (as_good + 1) / (done + 1)

    def _gains(self, count: int) -> Floats | None:
        """Each group's share of the lead, where the metric is a sum over rows."""
        if self.metric not in ("accuracy", "balanced_accuracy"):
            return None
        labels = self.truth["labels"]
        sizes = np.bincount(labels)
        weights = 1 / (len(labels) if self.metric == "accuracy" else sizes[labels] * np.count_nonzero(sizes))
        gained = (self.challenger.argmax(axis=1) == labels).astype(int) - (self.champion.argmax(axis=1) == labels)
        return np.asarray(np.bincount(self.groups, weights * gained, count), float)

    def _rescored(self, swaps: Flags) -> Floats:
        pairs = (self.champion, self.challenger), (self.challenger, self.champion)
        masks = (swap[self.groups, None] for swap in swaps)
        return np.array(
            [self.score(np.where(mask, *pairs[0])) - self.score(np.where(mask, *pairs[1])) for mask in masks]
        )


def _random_swaps(count: int, draws: int) -> Iterator[Flags]:
    random, done = np.random.default_rng(0), 0
    while done < draws:
        size = min(draws - done, max(100, min(done, _CELLS_PER_PASS // count)))
        done += size
        yield random.integers(2, size=(size, count), dtype=bool)
