"""`split.by: time`, for data with too few groups: train on the early part, and test on the late."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerotune.data.recordings import Recordings
from aerotune.data.rows import Rows
from aerotune.data.spec import DataSpec, SplitSpec
from aerotune.data.text import spelling_key
from aerotune.errors import InputError

GAP_SHARE = 0.02


def time_blocks(rows: Rows, split: SplitSpec, length: int, gap_share: float = GAP_SHARE) -> dict[str, slice]:
    """Each part's stretch of a series, with a gap before the next."""
    if not isinstance(split.test, float) or not isinstance(split.validation, float) or "split" in rows.columns:
        raise InputError(
            "With `split.by: time`, give split.test and split.validation as shares, and no 'split' column."
        )
    early, late = (round(share * length) for share in (1 - split.test - split.validation, 1 - split.test))
    gap = int(np.ceil(gap_share * length))
    return {
        "train": slice(max(0, early - gap)),
        "validation": slice(early, max(0, late - gap)),
        "test": slice(late, None),
    }


def cut_by_time(recordings: Recordings, data: DataSpec, split: SplitSpec) -> Recordings:
    """Recordings with a `split` column that marks contiguous blocks, a gap apart.

    A signal is cut into three. Sequences are whole examples, so each class's rows are cut, in file order.
    """
    parts = list(time_blocks(recordings, split, 0))

    def block(part: str, length: int) -> slice:
        return time_blocks(recordings, split, length)[part]

    if data.kind == "signals":
        pieces = [(row, part) for row in range(len(recordings)) for part in parts]
    else:
        labels = np.array([spelling_key(label) for label in recordings.column(data.label, "data.label")])
        per_class = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
        pieces = sorted((row, part) for rows in per_class for part in parts for row in rows[block(part, len(rows))])

    def read(index: int) -> NDArray[Any]:
        row, part = pieces[index]
        values = recordings.read(row)
        return values[:, block(part, values.shape[1])] if data.kind == "signals" else values

    columns = {name: [values[row] for row, _ in pieces] for name, values in recordings.columns.items()}
    return replace(
        recordings,
        ids=[f"{recordings.ids[row]}#{part}" for row, part in pieces],
        columns=columns | {"split": [part for _, part in pieces]},
        read=read,
        place=lambda index: f"{recordings.place(pieces[index][0])}, {pieces[index][1]} block",
    )
