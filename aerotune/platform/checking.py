"""`aerotune check`: everything that `run` verifies before it starts, and what it would do."""

from os import PathLike
from typing import Any

import numpy as np

from aerotune.arrays import Ints
from aerotune.errors import listed
from aerotune.platform.estimate import estimate
from aerotune.platform.progress import Watcher, ignore
from aerotune.platform.sweep import Sweep, open_sweep
from aerotune.search_spaces.ranges import fixed, searched, written


def check(file: str | PathLike[str], *, watch: Watcher = ignore) -> dict[str, Any]:
    """Validate the sweep file and its data, and describe the split and the space. Raises `InputError`."""
    sweep = open_sweep(file, None, watch)
    dataset, split = sweep.task.population, sweep.task.split

    def describe(rows: Ints) -> dict[str, Any]:
        counts = np.bincount(dataset.labels[rows], minlength=len(dataset.classes)).tolist()
        groups = sorted({dataset.groups[row] for row in rows})
        named = {"names": listed(groups, 6)} if dataset.group_columns else {}
        return {
            "rows": len(rows),
            "groups": len(groups),
            "classes": dict(zip(dataset.classes, counts, strict=True)),
        } | named

    parts: dict[str, Any] = {}
    for number, partition in enumerate(split.partitions, 1):
        suffix = f" {number}" if len(split.partitions) > 1 else ""
        parts |= {f"train{suffix}": describe(partition.train), f"validation{suffix}": describe(partition.validation)}
    return {
        "name": sweep.file.name,
        "method": sweep.file.method,
        "data": sweep.task.describe(),
        "held_out": sweep.task.held_out,
        "split": parts | {"test": describe(split.test)},
        "trials": sweep.trials,
        "fixed": fixed(sweep.space),
        "searched": written(dict(searched(sweep.space))),
        "estimate": estimate(sweep),
        "notes": _notes(sweep),
    }


def _notes(sweep: Sweep) -> list[str]:
    task, ranges, notes = sweep.task, searched(sweep.space), list(sweep.task.remarks())
    if len(task.split.partitions) > 1:
        notes.append(
            f"validation is small, so it rotates over {len(task.split.partitions)} folds; their models are averaged"
        )
    # The best of n scores on m rows is about this much too high, for a model that is right nine times in ten.
    rows = task.rows_of("validation")
    fewest = int(np.unique(task.population.labels[rows], return_counts=True)[1].min())
    if (luck := 0.3 * np.sqrt(2 * np.log(sweep.trials) / (fewest * len(task.population.classes)))) > 0.05:
        notes.append(
            f"Validation has only {fewest} rows of its rarest class, so the best of {sweep.trials} trials can "
            f"lead by {luck:.2f} through luck. Trust the test score, or add data."
        )
    # Both ends of the space, and every single change to each.
    for end in (0, -1):
        base = fixed(sweep.space) | {name: entry.values[end] for name, entry in ranges.items()}
        for values in (base, *(base | {name: value} for name, entry in ranges.items() for value in entry.values)):
            notes += sweep.method.remarks(sweep.method.params_type.model_construct(None, **values), task.problem)
    return list(dict.fromkeys(notes))
