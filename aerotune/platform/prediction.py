"""`aerotune predict`: a registered model's predictions for new recordings."""

import math
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from aerotune.data.fleet_spec import FLEET_KINDS, FleetReading
from aerotune.data.readers import find_recordings
from aerotune.data.spec import Reading
from aerotune.errors import InputError, UnfamiliarDataWarning, listed
from aerotune.platform.loading import fetched, loaded
from aerotune.platform.output import output_path, write_table
from aerotune.platform.progress import Progress, Watcher, ignore
from aerotune.platform.remote import local
from aerotune.trainables.model import UNFAMILIAR


def predict(
    model_uri: str,
    data: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    sample_rate: float | None = None,
    rpm: float | None = None,
    watch: Watcher = ignore,
) -> pd.DataFrame:
    """One row for each recording or cycle in a file, a folder or a manifest, in input order.

    The files are read as the model's training data was. `sample_rate` and `rpm` hold for all of them.
    """
    path = local(data)
    destination = None if output is None else output_path(output, path)
    with fetched(model_uri) as saved:
        ids, found = read_for(saved.spec["reading"], path, {"sample_rate": sample_rate, "rpm": rpm}, watch)
        parts, done = [], 0
        with loaded(saved) as model:
            for columns in model.tables(found):
                parts.append(pd.DataFrame(columns))
                done += len(parts[-1])
                watch(Progress(model_uri, "predicting", done, len(ids)))
    table = pd.concat(parts, ignore_index=True).assign(model_version=saved.version)
    table.insert(0, "id", ids)
    if (far := table.pop(UNFAMILIAR)).any():
        message = (
            f"{far.sum()} of {len(far)} inputs lie far from the training data: {listed(table.id[far], 5)}. "
            "Check their units and sensors; the model's scores do not speak for them."
        )
        warnings.warn(message, UnfamiliarDataWarning, stacklevel=2)
    if destination:
        write_table(table, destination)
    return table


def read_for(
    reading: dict[str, Any], path: Path, stated: dict[str, float | None], watch: Watcher
) -> tuple[list[str], Any]:
    """The ids, and the recordings or cycles that a model's `tables` takes."""
    given = {name: value for name, value in stated.items() if value is not None}
    for name, value in given.items():
        if not 0 < value < math.inf:
            raise InputError(f"The {name} is {value}, but must be above 0.")
    if reading["kind"] in FLEET_KINDS:
        from aerotune.platform.tasks.indicator import open_cycles

        rate = (
            {"sample_rate": given["sample_rate"], "time": None}
            if "sample_rate" in given and reading["kind"] == "flights"
            else {}
        )
        cycles = open_cycles(path, FleetReading.model_validate(reading | rate), False, watch)
        return cycles.rows.ids, cycles
    recordings = find_recordings(path, Reading(**reading))
    constants = {name: [str(value)] * len(recordings) for name, value in given.items()}
    return recordings.ids, replace(recordings, columns=recordings.columns | constants)
