"""Scores a model on the validation and test rows, beside the trivial and the cheap baseline."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from aerotune.arrays import Ints, from_bytes
from aerotune.errors import AerotuneError
from aerotune.platform.space import published_values
from aerotune.platform.stepping import Order, take_steps
from aerotune.platform.tasks.base import PARTS, Part, Scored, Task
from aerotune.trainables.catalogue import find_method
from aerotune.trainables.recipes import Failure
from aerotune.trainables.scoring.intervals import MIN_GROUPS, interval

if TYPE_CHECKING:
    from aerotune.cluster.client import PoolClient


def group_scores(task: Task, scored: Scored, metric: str) -> dict[str, float]:
    names, own = np.unique(np.array(task.population.groups)[scored.rows], return_inverse=True)
    members = np.split(np.argsort(own, kind="stable"), np.cumsum(np.bincount(own))[:-1])
    pairs = zip(names.tolist(), members, strict=True)
    return {name: task.score(task.group_metric(metric), scored.rows[at], scored.outputs[at]) for name, at in pairs}


def assess(task: Task, predictions: dict[Part, Scored], metric: str) -> dict[str, Any]:
    """The scores on each part. Each has 95% intervals, or under five groups each group's own score."""

    def score_of(name: str, scored: Scored, picks: Ints) -> float:
        return task.score(name, scored.rows[picks], scored.outputs[picks])

    assessment: dict[str, Any] = {"intervals": {}, "per_group": {}}
    for part, scored in predictions.items():
        labels, groups = task.population.labels[scored.rows], task.split.groups[scored.rows]
        assessment[part] = task.scores(scored)
        if len(np.unique(groups)) < MIN_GROUPS:
            assessment["per_group"][part] = group_scores(task, scored, metric)
        else:
            names = (name for name in task.interval_metrics if name in assessment[part])
            assessment["intervals"][part] = {
                name: list(interval(partial(score_of, name, scored), labels, groups) or ()) for name in names
            }
    return assessment


def trivial_baseline(task: Task) -> dict[str, Any]:
    return {part: task.scores(task.trivial(part)) for part in PARTS}


def fixed_baseline(pool: "PoolClient", task: Task, data: Any, name: str) -> dict[str, Any]:
    """A one-step method at its default settings, on the same partitions."""
    method = find_method(name)
    params = published_values(method) | dict(method.defaults_for(task.problem))
    [report] = take_steps(method, data, [Order(0, 0, 0, 1, params, None)], pool.run)
    if isinstance(report.outcome, Failure):
        raise AerotuneError(f"The {name} baseline could not be trained: {report.outcome.message}")
    model = task.model(name, params, from_bytes(report.state))
    return {part: task.scores(task.predict(pool, model, part)) for part in PARTS}
