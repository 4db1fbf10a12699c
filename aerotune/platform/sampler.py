"""Optuna's samplers, over a study that lives in memory and is rebuilt from the record."""

import heapq
import math
import warnings
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.study import StudyDirection
from optuna.trial import TrialState

from aerotune.hashing import derive_seed
from aerotune.platform.record import Trial, pareto_front
from aerotune.platform.sweep import Sweep
from aerotune.search_spaces.ranges import Range, Space, Value, fixed, grid_values, searched

DIRECTIONS = (StudyDirection.MAXIMIZE, StudyDirection.MINIMIZE)  # of the score, and of any cost
HISTORY = 200
_REBUILD_EVERY, _POPULATION = 100, 8


def _distribution(entry: Range) -> BaseDistribution:
    if entry.kind == "choice":
        return CategoricalDistribution(entry.values)
    kind = IntDistribution if entry.whole_numbers else FloatDistribution
    return kind(entry.values[0], entry.values[1], log=entry.kind == "log")


def distributions(space: Space) -> dict[str, BaseDistribution]:
    return {name: _distribution(entry) for name, entry in searched(space).items()}


class Sampler:
    """A suggestion depends only on the seed, the trial's number and the results told so far.

    The cost of a suggestion grows with the history, so past `history` results the study is rebuilt from time to
    time, from the best ones and the latest.
    """

    def __init__(self, sweep: Sweep, trials: Sequence[Trial], history: int = HISTORY) -> None:
        self._kind, self._space, self._start = sweep.sampler, sweep.space, sweep.start
        self._seed, self._with_cost = sweep.file.search.seed, bool(sweep.file.search.cost)
        self._history, self._distributions = history, distributions(sweep.space)
        self._finished = sorted((trial for trial in trials if trial.ended), key=lambda trial: trial.ticket)
        self._running = {trial.number: trial.params for trial in trials if not trial.ended}
        self._asked: dict[int, optuna.Trial] = {}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._rebuild()

    def suggest(self, number: int) -> dict[str, Value]:
        given = self._start[number] if number < len(self._start) else {}
        if self._kind == "grid":
            given = self._grid_point(max(0, number - len(self._start))) | given
        self._running[number] = params = fixed(self._space) | self._ask(number, given)
        return params

    def tell(self, trial: Trial) -> None:
        self._running.pop(trial.number, None)
        self._finished.append(trial)
        if len(self._finished) > self._history and len(self._finished) % _REBUILD_EVERY == 0:
            self._rebuild()
        else:
            self._tell(trial)

    def _rebuild(self) -> None:
        count = len(self._finished) // _REBUILD_EVERY * _REBUILD_EVERY
        kept = self._finished[:count]
        if count > self._history:
            best = heapq.nlargest(self._history // 10, kept, key=lambda trial: trial.value)
            kept = [*best, *(pareto_front(kept) if self._with_cost else ()), *kept[len(best) - self._history :]]
        finished = {trial.number: trial for trial in (*kept, *self._finished[count:])}
        self._study = optuna.create_study(directions=DIRECTIONS[: 1 + self._with_cost])
        for number in sorted({*finished, *self._running}):
            params = finished[number].params if number in finished else self._running[number]
            self._ask(number, {name: params[name] for name in self._distributions})
            if number in finished:
                self._tell(finished[number])

    def _tell(self, trial: Trial) -> None:
        asked, scored = self._asked.pop(trial.number), trial.status != "failed" and trial.values
        # The genetic sampler breeds complete trials only, so it takes a pruned one at its best so far.
        if scored and (trial.status == "complete" or self._kind == "genetic" or self._with_cost):
            self._study.tell(asked, [trial.value, trial.cost or 0][: 1 + self._with_cost])
        else:
            # TPE ignores failed trials and would try their like again. As pruned ones they rank last.
            if scored:
                asked.report(trial.value, len(trial.values))
            self._study.tell(asked, state=TrialState.PRUNED)

    def _ask(self, number: int, given: dict[str, Value]) -> dict[str, Value]:
        with warnings.catch_warnings(action="ignore"):
            seed, open_names = derive_seed(self._seed, "sampler", number), self._distributions.keys() - given.keys()
            if open_names and self._kind == "genetic":
                given = self._bred(seed) | given
            elif open_names:
                self._study.sampler = (
                    optuna.samplers.TPESampler if self._kind == "tpe" else optuna.samplers.RandomSampler
                )(seed=seed)
            if given:
                self._study.enqueue_trial(given)
            self._asked[number] = asked = self._study.ask(self._distributions)
        return asked.params

    def _bred(self, seed: int) -> dict[str, Value]:
        """A child of the fittest trials so far.

        NSGA-II keeps its generations in the study, where a restart would lose them. So each child comes from
        a study of its own, whose first generation is every finished trial.
        """
        sampler = optuna.samplers.NSGAIISampler(population_size=_POPULATION, seed=seed)
        study = optuna.create_study(directions=self._study.directions, sampler=sampler)
        for each in self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE]):
            generation = {sampler._get_generation_key(): 0}
            study.add_trial(
                optuna.trial.create_trial(
                    params=each.params, distributions=each.distributions, values=each.values, system_attrs=generation
                )
            )
        return study.ask(self._distributions).params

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
