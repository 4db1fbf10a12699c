"""A sweep's rough time and disk, from a rehearsal of one step on a part of its data. It needs no Ray."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aerotune.data.splits import Partition
from aerotune.platform.halving import expected_steps
from aerotune.platform.space import typical_values
from aerotune.platform.stepping import Order, take_steps
from aerotune.platform.sweep import Sweep
from aerotune.platform.tasks.base import Task
from aerotune.search_spaces.ranges import searched
from aerotune.trainables.recipes import Failure, Job, Recipe

_REHEARSED_BYTES, _REHEARSED_ROWS, _FEWEST_OF_A_CLASS = 16 * 2**20, 3000, 9
_START_SECONDS, _STEP_SECONDS = 10, 0.02
# About this share of the trials ask for a preparation that no earlier one has made.
_NEW_PREPARATIONS = 0.4


class InProcessPool:
    """Stands in for the pool, in this process."""

    def __init__(self) -> None:
        self.sources: dict[str, Any] = {}
        self.reset()

    def reset(self) -> None:
        self.values, self.preparing = dict(self.sources), 0.0

    def provide(self, source: Recipe, read: Callable[[], Any]) -> None:
        self.values[source.key] = self.sources[source.key] = read()

    def value(self, recipe: Recipe) -> Any:
        if recipe.key not in self.values:
            needs, began = [*map(self.value, recipe.needs)], time.perf_counter()
            self.values[recipe.key] = recipe.run(*needs, device="cpu")
            self.preparing += time.perf_counter() - began
        return self.values[recipe.key]

    def run(self, jobs: Sequence[Job]) -> list[Any]:
        try:
            return [job.run(*map(self.value, job.needs), device="cpu") for job in jobs]
        except Exception as error:
            return [Failure.of(error)] * len(jobs)


def _thinned(task: Task) -> Task:
    rows, labels = task.split.development, task.population.labels
    size = 4 * getattr(task.problem, "channels", 1) * task.problem.length * len(rows)
    share, kept = min(1, _REHEARSED_BYTES / size, _REHEARSED_ROWS / len(rows)), []
    first = task.split.partitions[0]
    for part in (first.train, first.validation):
        own = [part[labels[part] == label] for label in np.unique(labels[part])]
        kept.append(
            np.sort(np.concatenate([each[: max(_FEWEST_OF_A_CLASS // 3, round(share * len(each)))] for each in own]))
        )
    return replace(task, split=replace(task.split, partitions=(Partition(*kept),)))


def estimate(sweep: Sweep) -> dict[str, Any]:
    """Seconds on this machine's cores, and bytes in aerotune's home. Or else why the step failed."""
    params, method, pool = typical_values(sweep.method, sweep.space), sweep.method, InProcessPool()
    task, epochs = _thinned(sweep.task), int(params.get("epochs") or 1)
    data, brief = task.development(0, sweep.metric), params | ({"epochs": 1} if "epochs" in params else {})
    pool.provide(data.source, lambda: data)
    task.provide(pool)  # type: ignore[arg-type]
    # The first time pays for imports and compilation.
    for _ in range(2):
        pool.reset()
        [report] = take_steps(method, data, [Order(0, 0, 0, 1, brief, None)], pool.run)
        if isinstance(report.outcome, Failure):
            return {"failure": report.outcome.message}
    assert not isinstance(report.outcome, Failure)
    partitions = len(sweep.task.split.partitions)
    scale = partitions * len(sweep.task.split.development) / len(task.split.development)
    steps = sweep.trials * expected_steps(
        method.steps(method.params_type(**params)), sweep.file.search.prune and sweep.trials > 1
    )
    preparations = 1 + _NEW_PREPARATIONS * (sweep.trials - 1) * bool(searched(sweep.space))
    work = scale * (preparations * pool.preparing + steps * epochs * report.outcome.seconds) + steps * _STEP_SECONDS
    cores = sweep.file.resources.workers or os.cpu_count() or 1
    # Two states for each trial, and MLflow's rows for each step.
    disk = 2 * sweep.trials * partitions * len(report.state) + 4000 * steps + 2**20
    return {"seconds": round(_START_SECONDS + work / cores), "cores": cores, "bytes": round(disk)}
