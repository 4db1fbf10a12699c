"""Scores a model on the validation and test recordings, beside the trivial and the cheap baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aerotune.arrays import Floats, Ints
from aerotune.cluster.client import PoolClient
from aerotune.cluster.worker import Failure
from aerotune.errors import AerotuneError
from aerotune.platform.scoring_job import Predict
from aerotune.platform.space import published_values
from aerotune.platform.stepping import Order, take_steps
from aerotune.platform.task import Chunk, Task
from aerotune.trainables.catalogue import find_method
from aerotune.trainables.contract import Development
from aerotune.trainables.model import Model, from_bytes
from aerotune.trainables.scoring.intervals import MIN_GROUPS, interval
from aerotune.trainables.scoring.metrics import METRICS, all_metrics


@dataclass(frozen=True)
class Scored:
    rows: Ints
    probabilities: Floats
    window_rows: Ints
    window_probabilities: Floats


def _predict(pool: PoolClient, parts: Sequence[tuple[Model, Ints]], chunks: Sequence[Chunk]) -> Scored:
    """Each model's predictions for its rows."""
    jobs, rows = [], []
    for chunk in chunks:
        pool.provide(chunk.source, chunk.read)
        for model, wanted in parts:
            if len(picks := np.flatnonzero(np.isin(chunk.rows, wanted))):
                jobs.append(Predict(model, chunk.source, picks))
                rows.append(chunk.rows[picks])
    results = pool.run(jobs)
    if failure := next((result for result in results if isinstance(result, Failure)), None):
        raise AerotuneError(f"The {parts[0][0].method_name} model could not be scored: {failure.message}")
    return Scored(
        np.concatenate(rows),
        np.concatenate([result.probabilities for result in results]),
        np.concatenate([own[result.owners] for own, result in zip(rows, results, strict=True)]),
        np.concatenate([result.window_probabilities for result in results]),
    )


def predict_test(pool: PoolClient, task: Task, model: Model) -> Scored:
    return _predict(pool, [(model, task.split.test)], task.chunks(task.split.test))


def predict_validation(pool: PoolClient, task: Task, model: Model) -> Scored:
    parts = [(model.only(number), part.validation) for number, part in enumerate(task.split.partitions)]
    return _predict(pool, parts, task.development_chunks)


def scores_of(task: Task, scored: Scored) -> dict[str, float]:
    """Metrics per recording, with per-window figures beside them."""
    labels = task.dataset.labels
    windows = {
        f"window_{name}": METRICS[name](labels[scored.window_rows], scored.window_probabilities)
        for name in ("balanced_accuracy", "accuracy")
    }
    return all_metrics(labels[scored.rows], scored.probabilities, task.dataset.classes) | windows


def assess(pool: PoolClient, task: Task, model: Model, metric: str) -> dict[str, Any]:
    """The scores on both parts. Each has 95% intervals, or under five groups each group's own score."""
    assessment: dict[str, Any] = {"intervals": {}, "per_group": {}}
    for part, predict in (("validation", predict_validation), ("test", predict_test)):
        scored = predict(pool, task, model)
        labels, groups = task.dataset.labels[scored.rows], task.split.groups[scored.rows]
        assessment[part] = scores_of(task, scored)
        if len(np.unique(groups)) >= MIN_GROUPS:
            bounds = {name: interval(score, labels, scored.probabilities, groups) for name, score in METRICS.items()}
            assessment["intervals"][part] = {name: list(ends or ()) for name, ends in bounds.items()}
        else:
            names = np.array(task.dataset.groups)[scored.rows]
            # One group may hold one class, which leaves nothing to rank or to confuse it with.
            score = METRICS[metric if metric == "accuracy" else "balanced_accuracy"]
            assessment["per_group"][part] = {
                str(name): score(labels[names == name], scored.probabilities[names == name])
                for name in np.unique(names)
            }
    return assessment


def trivial_baseline(task: Task) -> dict[str, Any]:
    """Always answering the commonest class outside test."""
    labels, classes = task.dataset.labels, task.dataset.classes
    shares = np.bincount(labels[task.split.development], minlength=len(classes)) / len(task.split.development)
    parts = {
        "validation": np.concatenate([part.validation for part in task.split.partitions]),
        "test": task.split.test,
    }
    return {part: all_metrics(labels[rows], np.tile(shares, (len(rows), 1)), classes) for part, rows in parts.items()}


def fixed_baseline(pool: PoolClient, task: Task, data: Development, name: str) -> dict[str, Any]:
    """A one-step method at its default settings, on the same partitions."""
    method = find_method(name)
    params = published_values(method) | dict(method.defaults_for(task.problem))
    [report] = take_steps(method, data, [Order(0, 0, 0, 1, params, None)], pool.run)
    if isinstance(report.outcome, Failure):
        raise AerotuneError(f"The {name} baseline could not be trained: {report.outcome.message}")
    model = task.model(name, params, from_bytes(report.state))
    parts = (("validation", predict_validation), ("test", predict_test))
    return {part: scores_of(task, predict(pool, task, model)) for part, predict in parts}
