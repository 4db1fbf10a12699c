"""Asynchronous successive halving. Its rungs are rebuilt from the record, where Tune's would be lost."""

import bisect
import math
from collections import defaultdict

from aerotune.platform.record import Trial

REDUCTION = 3
# The first step of a long trial says little about its last, so such a trial is first judged at step 3.
_LONG_TRIAL = 9


def _is_rung(step: int, total: int) -> bool:
    return (
        bool(step == REDUCTION ** round(math.log(step, REDUCTION)))
        and step < total
        and (step > 1 or total < _LONG_TRIAL)
    )


class Halving:
    def __init__(self) -> None:
        self._rungs: defaultdict[int, list[float]] = defaultdict(list)

    def restore(self, trial: Trial) -> None:
        for step in range(1, len(trial.values) + 1):
            self.survives(trial, step)

    def survives(self, trial: Trial, step: int) -> bool:
        """Whether the trial's best value by this step is in the top third of those that have come so far."""
        if not _is_rung(step, trial.total_steps):
            return True
        rung, value = self._rungs[step], max(trial.values[:step])
        bisect.insort(rung, value)
        return value >= rung[-math.ceil(len(rung) / REDUCTION)]


def expected_steps(total: int, prune: bool) -> float:
    """How many of its `total` steps a trial takes, on average."""
    steps, surviving = 0.0, 1.0
    for step in range(1, total + 1):
        steps += surviving
        surviving /= REDUCTION if prune and _is_rung(step, total) else 1
    return steps
