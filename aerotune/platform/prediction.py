"""`aerotune predict`: a registered model's predictions for new recordings."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from aerotune.data.readers import find_recordings
from aerotune.data.spec import Reading
from aerotune.platform.loading import fetched, loaded
from aerotune.platform.output import output_path, write_table
from aerotune.platform.progress import Progress, Watcher, ignore


def predict(
    model_uri: str,
    data: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    sample_rate: float | None = None,
    rpm: float | None = None,
    watch: Watcher = ignore,
) -> pd.DataFrame:
    """One row for each recording in a file, a folder or a manifest, in input order.

    The files are read as the model's training data was. `sample_rate` and `rpm` hold for all of them.
    """
    destination = None if output is None else output_path(output, Path(data))
    with fetched(model_uri) as saved:
        recordings = find_recordings(Path(data), Reading(**saved.spec["reading"]))
        stated = {"sample_rate": sample_rate, "rpm": rpm}
        constants = {name: [str(value)] * len(recordings) for name, value in stated.items() if value is not None}
        parts, done = [], 0
        with loaded(saved) as model:
            for columns in model.tables(replace(recordings, columns=recordings.columns | constants)):
                parts.append(pd.DataFrame(columns))
                done += len(parts[-1])
                watch(Progress(model_uri, "predicting", done, len(recordings)))
    table = pd.concat(parts, ignore_index=True).assign(model_version=saved.version)
    table.insert(0, "id", recordings.ids)
    if destination:
        write_table(table, destination)
    return table
