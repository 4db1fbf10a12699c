"""Recordings' windows of features, kept as one table, and the runs of consecutive windows cut from it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from aerotune.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Runs:
    """The examples that a network reads."""

    x: Floats  # [runs, steps, features]
    owners: Ints  # the recording of each run, in rising order
    series: Ints
    starts: Ints  # each run's first window within its series


def _positions(counts: Ints) -> Ints:
    """0, 1, ... count - 1 for each count in turn."""
    positions: Ints = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return positions


@dataclass(frozen=True)
class Series:
    """A series is one recording's windows, or one channel's where channels are taken as rows."""

    rows: Floats  # [windows of all series, features]
    counts: Ints  # windows in each series
    owners: Ints  # the recording of each series

    @classmethod
    def of(cls, blocks: Iterable[Floats], channels_as_rows: bool) -> "Series":
        """From features shaped [recordings, channels, windows, features]."""
        rows, counts, per_recording = [], [], []
        for features in blocks:
            recordings, channels, windows, width = features.shape
            series = channels if channels_as_rows else 1
            joined = features if channels_as_rows else features.transpose(0, 2, 1, 3)
            rows.append(joined.reshape(-1, width * channels // series))
            counts += [windows] * (recordings * series)
            per_recording += [series] * recordings
        return cls(np.concatenate(rows), np.array(counts), np.repeat(np.arange(len(per_recording)), per_recording))

    @property
    def positions(self) -> Ints:
        """Each row's place in its series."""
        return _positions(self.counts)

    def keeping(self, rows: Flags) -> "Series":
        counts = np.add.reduceat(rows.astype(int), np.cumsum(self.counts) - self.counts)
        return Series(self.rows[rows], counts[counts > 0], self.owners[counts > 0])

    def of_recordings(self, recordings: Ints) -> "Series":
        return self.keeping(np.repeat(np.isin(self.owners, recordings), self.counts))

    def runs(self, length: int, stride: int) -> Runs:
        """The last run of a series ends with it. A series shorter than a run is repeated to fill one."""
        last_start = np.maximum(self.counts - length, 0)
        per_series = -(-last_start // stride) + 1
        series = np.repeat(np.arange(len(self.counts)), per_series)
        starts = np.minimum(_positions(per_series) * stride, last_start[series])
        within = (starts[:, None] + np.arange(length)) % self.counts[series, None]
        offsets = np.cumsum(self.counts) - self.counts
        return Runs(self.rows[within + offsets[series, None]], self.owners[series], series, starts)
