"""`split.by: time`, for data with too few groups: train on the early part, and test on the late."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerotune.data.recordings import Recordings
from aerotune.data.spec import DataSpec, SplitSpec
from aerotune.data.text import spelling_key
from aerotune.errors import InputError

GAP_SHARE = 0.02
_PARTS = ("train", "validation", "test")


def cut_by_time(recordings: Recordings, data: DataSpec, split: SplitSpec) -> Recordings:
    """Recordings with a `split` column that marks contiguous blocks, a gap apart.

    A signal is cut into three. Sequences are whole examples, so each class's rows are cut, in file order.
    """
    if not isinstance(split.test, float) or not isinstance(split.validation, float) or "split" in recordings.columns:
        raise InputError(
            "With `split.by: time`, give split.test and split.validation as shares, and no 'split' column."
        )
    edges = [0, 1 - split.test - split.validation, 1 - split.test, 1]

    def block(part: int, length: int) -> slice:
        gap = int(np.ceil(GAP_SHARE * length)) if part < len(_PARTS) - 1 else 0
        return slice(round(edges[part] * length), max(0, round(edges[part + 1] * length) - gap))

    if data.kind == "signals":
        pieces = [(row, part) for row in range(len(recordings)) for part in range(len(_PARTS))]
    else:
        labels = np.array([spelling_key(label) for label in recordings.column(data.label, "data.label")])
        per_class = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
        pieces = sorted(
            (row, part) for rows in per_class for part in range(len(_PARTS)) for row in rows[block(part, len(rows))]
        )

    def read(index: int) -> NDArray[Any]:
        row, part = pieces[index]
        values = recordings.read(row)
        return values[:, block(part, values.shape[1])] if data.kind == "signals" else values

    columns = {name: [values[row] for row, _ in pieces] for name, values in recordings.columns.items()}
    return replace(
        recordings,
        ids=[f"{recordings.ids[row]}#{_PARTS[part]}" for row, part in pieces],
        columns=columns | {"split": [_PARTS[part] for _, part in pieces]},
        read=read,
        place=lambda index: f"{recordings.place(pieces[index][0])}, {_PARTS[pieces[index][1]]} block",
    )
