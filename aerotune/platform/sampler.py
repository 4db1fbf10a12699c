"""Optuna's samplers, over a study that lives in memory and is rebuilt from the record."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from aerotune.hashing import derive_seed
from aerotune.platform.record import Trial
from aerotune.search_spaces.ranges import Range, Space, Value, fixed, searched

GRID_POINTS = 5
_POPULATION = 8


def distribution(entry: Range) -> BaseDistribution:
    if entry.kind == "choice":
        return CategoricalDistribution(entry.values)
    kind = IntDistribution if entry.whole_numbers else FloatDistribution
    return kind(entry.values[0], entry.values[1], log=entry.kind == "log")


def grid_values(entry: Range) -> list[Value]:
    """Every choice, every number of an `int` range, or five points of any other."""
    if entry.kind == "choice":
        return list(entry.values)
    low, high = entry.values
    if entry.kind == "int":
        return list(range(low, high + 1))
    points = (np.geomspace if entry.kind == "log" else np.linspace)(low, high, GRID_POINTS)
    return list(dict.fromkeys((points.round().astype(int) if entry.whole_numbers else points).tolist()))


class Sampler:
    """A suggestion depends only on the seed, the trial's number and the results told so far."""

    def __init__(self, kind: str, space: Space, start: Sequence[dict[str, Value]], seed: int) -> None:
        self._kind, self._space, self._start, self._seed = kind, space, start, seed
        self._distributions = {name: distribution(entry) for name, entry in searched(space).items()}
        self._running: dict[int, optuna.Trial] = {}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(direction="maximize")

    def suggest(self, number: int) -> dict[str, Value]:
        given = self._start[number] if number < len(self._start) else {}
        if self._kind == "grid":
            given = self._grid_point(max(0, number - len(self._start))) | given
        return self._ask(number, given)

    def restore(self, trial: Trial) -> None:
        self._ask(trial.number, {name: trial.params[name] for name in self._distributions})
        if trial.status != "running":
            self.tell(trial)

    def tell(self, trial: Trial) -> None:
        asked = self._running.pop(trial.number)
        # The genetic sampler breeds complete trials only, so it takes a pruned one at its best so far.
        if trial.status == "complete" or (trial.status == "pruned" and trial.values and self._kind == "genetic"):
            self._study.tell(asked, trial.value)
        else:
            # TPE ignores failed trials and would try their like again. As pruned ones they rank last.
            if trial.status == "pruned" and trial.values:
                asked.report(trial.value, len(trial.values))
            self._study.tell(asked, state=TrialState.PRUNED)

    def _ask(self, number: int, given: dict[str, Value]) -> dict[str, Value]:
        seed = derive_seed(self._seed, "sampler", number)
        with warnings.catch_warnings(action="ignore"):
            if self._kind == "tpe":
                self._study.sampler = optuna.samplers.TPESampler(seed=seed)
            elif self._kind == "genetic":
                self._study.sampler = optuna.samplers.NSGAIISampler(population_size=_POPULATION, seed=seed)
            else:
                self._study.sampler = optuna.samplers.RandomSampler(seed)
            if given:
                self._study.enqueue_trial(given)
            self._running[number] = asked = self._study.ask(self._distributions)
        return fixed(self._space) | asked.params

    def _grid_point(self, position: int) -> dict[str, Any]:
        """Points are taken a long stride apart, so a budget smaller than the grid still spreads over it."""
        axes = {name: grid_values(entry) for name, entry in searched(self._space).items()}
        size = math.prod(map(len, axes.values()))
        stride = next(step for step in range(int(size * 0.618) or 1, 2 * size + 1) if math.gcd(step, size) == 1)
        index, point = position * stride % size, {}
        for name, values in axes.items():
            index, at = divmod(index, len(values))
            point[name] = values[at]
        return point
