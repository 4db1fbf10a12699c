"""`aerotune features`: the table of features that a method extracts. It needs no split, and no labels."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aerotune.data.dataset import open_recordings, survey
from aerotune.data.fleet_spec import FleetSpec
from aerotune.data.spec import DataSpec
from aerotune.data.text import column_key
from aerotune.platform.output import output_path, write_table
from aerotune.platform.progress import Progress, Watcher, ignore
from aerotune.platform.remote import with_local_paths
from aerotune.platform.space import fit_to_data, typical_values
from aerotune.platform.sweep import Settings, read_settings
from aerotune.platform.tasks.classification import problem_of, require_length
from aerotune.trainables.classifier import Classifier


def features(
    file: str | PathLike[str], output: str | PathLike[str] | None = None, *, watch: Watcher = ignore
) -> pd.DataFrame:
    """A row for each window, or for each cycle, before any scaling or outlier removal.

    A searched setting takes the paper's value if its range has it, and otherwise its first.
    The settings used are in the table's `attrs`.
    """
    settings = read_settings(file)
    data = with_local_paths(settings.file.data)
    destination = None if output is None else output_path(output, data.path, getattr(data, "labels", None))
    table = _of_cycles(data, watch) if isinstance(data, FleetSpec) else _of_windows(settings, data, watch)
    if destination:
        write_table(table, destination)
    return table


def _of_cycles(data: FleetSpec, watch: Watcher) -> pd.DataFrame:
    from aerotune.platform.tasks.indicator import open_cycles

    cycles = open_cycles(Path(data.path), data, True, watch)
    facts = {name: cycles.rows.columns[column_key(name)] for name in (*data.group, data.order) if name}
    columns: dict[str, Any] = (
        {"id": cycles.rows.ids, **facts, "engine": cycles.units}
        if data.kind == "flights"
        else {"id": cycles.rows.ids, **facts}
    )
    columns |= dict(zip(cycles.names, cycles.x.T, strict=True))
    if data.limits:
        columns["broke_limit"] = pd.Series(cycles.broke_limit, dtype="boolean").where(cycles.scored)
    return pd.DataFrame(columns | {"reason": cycles.reasons})


def _of_windows(settings: Settings, data: DataSpec, watch: Watcher) -> pd.DataFrame:
    method, recordings = settings.method, open_recordings(data)
    assert isinstance(method, Classifier)
    dataset = survey(data, recordings, labelled="label" in data.model_fields_set)
    every = np.arange(len(dataset))
    problem = problem_of(dataset, every)
    values = typical_values(method, fit_to_data(method, settings.preset, settings.own, problem))
    preparation = method.preparation(method.params_type(**values), problem)
    require_length(dataset, problem, preparation.samples_needed)

    def blocks() -> Any:
        done = 0
        for block in dataset.blocks(every, problem.sample_rate):
            yield block
            watch(Progress(settings.file.name, "extracting", done := done + len(block.values), len(dataset)))

    series = preparation.features(blocks(), dataset.signal_range(every))
    owners, names = (
        np.repeat(series.owners, series.counts),
        [name for each in preparation.extractors for name in each.names()],
    )
    facts = {"id": recordings.ids} | {
        name: recordings.columns[column_key(name)]
        for name in (data.label, *dataset.group_columns)
        if column_key(name) in recordings.columns
    }
    columns: dict[str, Any] = {name: np.array(cells, object)[owners] for name, cells in facts.items()}
    if preparation.channels_as_rows:
        columns["channel"] = np.repeat(np.arange(len(series.counts)) % problem.channels, series.counts)
    elif problem.channels > 1:
        names = [f"channel_{channel}_{name}" for channel in range(problem.channels) for name in names]
    table = pd.concat(
        [pd.DataFrame(columns | {"window": series.positions}), pd.DataFrame(series.rows, columns=names)], axis=1
    )
    table.attrs["params"] = values
    return table
