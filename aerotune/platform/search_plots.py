"""Plots of a search as a whole."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from aerotune.platform.record import Trial, pareto_front
from aerotune.search_spaces.ranges import Range
from aerotune.trainables.exhibits import Bars, Exhibit, Parallel, Plot, Series

_FEWEST_FOR_IMPORTANCE, _MOST_LINES = 8, 300


def search_exhibits(scored: list[Trial], ranges: dict[str, Range], metric: str, cost: str | None) -> Iterator[Exhibit]:
    """`scored` holds the finished trials that gave a model, best first."""
    by_time = sorted(scored, key=lambda trial: trial.ended or 0)
    minutes = (np.array([trial.ended for trial in by_time]) - min(trial.started for trial in scored)) / 60
    scores, label = np.array([trial.score for trial in by_time]), f"validation {metric}"
    yield Plot(
        "Progress",
        "minutes",
        label,
        [Series("trials", minutes, scores, points=True), Series("best so far", minutes, np.maximum.accumulate(scores))],
    )
    if cost:
        groups = (("trials", scored), ("Pareto front", pareto_front(scored)))
        series = [
            Series(name, [t.cost for t in own], [t.score for t in own], points=own is scored) for name, own in groups
        ]
        yield Plot(f"Score against {cost}", "bytes" if cost == "size" else "milliseconds", label, series)
    if ranges and len(scored) >= _FEWEST_FOR_IMPORTANCE:
        importance = _importance(scored, ranges)
        yield Bars("Importance of each setting", "share (PED-ANOVA)", list(importance), list(importance.values()))
    if ranges and len(scored) > 1:
        # The best are drawn last, on top.
        some = scored[:: -(-len(scored) // _MOST_LINES)][::-1]
        axes = [_axis(name, entry, [trial.params[name] for trial in some]) for name, entry in ranges.items()]
        yield Parallel("Settings and scores", label, axes, [trial.score or 0 for trial in some])


def _importance(scored: list[Trial], ranges: dict[str, Range]) -> dict[str, float]:
    import optuna

    from aerotune.platform.sampler import distributions

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, known = optuna.create_study(direction="maximize"), distributions(dict(ranges))
    for trial in scored:
        study.add_trial(
            optuna.trial.create_trial(
                value=trial.value, params={name: trial.params[name] for name in known}, distributions=known
            )
        )
    with warnings.catch_warnings(action="ignore"):
        return optuna.importance.get_param_importances(study)


def _axis(name: str, entry: Range, values: list[Any]) -> tuple[str, list[float], list[str]]:
    """The name, each trial's height from 0 to 1, and labels at even steps."""
    if entry.kind == "choice":
        return (
            name,
            [entry.values.index(value) / (len(entry.values) - 1) for value in values],
            [*map(str, entry.values)],
        )
    low, high, *heights = (np.log if entry.kind == "log" else np.asarray)([*entry.values, *values])
    return name, ((np.array(heights) - low) / (high - low)).tolist(), [f"{end:.3g}" for end in entry.values]
