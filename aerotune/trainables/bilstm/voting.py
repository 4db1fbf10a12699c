"""Combining members' probabilities [members, n, classes], with weights and a threshold set on validation."""

from typing import Literal

import numpy as np

from aerotune.arrays import Floats, Ints
from aerotune.trainables.scoring.metrics import precisions

Voting = Literal["precision", "inverse_variance"]
# Votes alone tie often, and give no ranking for the AUC. This much of the mean probability mends both.
_TIE_BREAK = 1e-3
# The gain that a tuned threshold must show, in standard errors, before it replaces 0.5.
_CLEAR_GAIN = 2


def vote_weights(voting: Voting, members: Floats, labels: Ints) -> Floats:
    """[members, classes]. The paper prints its Eq. 18 upside down: the weight is the precision itself."""
    if voting == "precision":
        return np.array([precisions(labels, member) for member in members])
    errors = ((members - np.eye(members.shape[2])[labels]) ** 2).sum(axis=2).mean(axis=1)
    inverse = 1 / np.maximum(errors, 1e-9)
    return np.repeat((inverse / inverse.sum())[:, None], members.shape[2], axis=1)


def vote(voting: Voting, members: Floats, weights: Floats) -> Floats:
    ballots = np.eye(members.shape[2])[members.argmax(axis=2)] if voting == "precision" else members
    totals = (weights[:, None] * ballots).sum(axis=0) + _TIE_BREAK * members.mean(axis=0) * (voting == "precision")
    shares: Floats = totals / totals.sum(axis=1, keepdims=True)
    return shares


def tune_threshold(probabilities: Floats, labels: Ints, normal: int, false_alarms: float | None) -> float:
    """The value above which the likeliest fault's share, against normal, raises an alarm.

    It is the lowest that keeps to the rate of `false_alarms`, or without one the best for balanced
    accuracy. A few faults flatter any threshold, so 0.5 stays unless the gain is clear.
    """
    faults = np.where(np.arange(probabilities.shape[1]) == normal, -1, probabilities)
    alarm = faults.max(axis=1) / (faults.max(axis=1) + probabilities[:, normal])
    edges = np.unique(np.concatenate([[0, 1], alarm]))
    candidates = (edges[:-1] + edges[1:]) / 2
    healthy = np.sort(alarm[labels == normal])
    quiet = np.searchsorted(healthy, candidates, "right")
    if false_alarms is not None:
        allowed = len(healthy) - quiet <= false_alarms * len(healthy)
        return float(candidates[allowed.argmax()]) if allowed.any() else 1.0

    # What each recording adds to balanced accuracy by raising an alarm instead of staying quiet.
    counts = np.bincount(labels)
    worth = np.where(labels == normal, -1, faults.argmax(axis=1) == labels) / counts[labels]
    order = np.argsort(alarm)
    from_here = np.append(np.cumsum(worth[order][::-1])[::-1], 0)
    totals = from_here[np.searchsorted(alarm[order], candidates, "right")]
    best = float(candidates[np.lexsort((np.abs(candidates - 0.5), -totals.round(12)))[0]])
    changes = worth * ((alarm > best).astype(int) - (alarm > 0.5))
    return best if changes.sum() > _CLEAR_GAIN * np.sqrt((changes**2).sum()) else 0.5


def apply_threshold(probabilities: Floats, threshold: float, normal: int) -> Floats:
    """Shift the odds so that the likeliest class is the one that the threshold picks."""
    if threshold == 0.5:
        return probabilities
    odds = np.where(np.arange(probabilities.shape[1]) == normal, threshold, 1 - threshold)
    shifted = np.maximum(probabilities, 1e-30) * odds
    shares: Floats = shifted / shifted.sum(axis=1, keepdims=True)
    return shares
