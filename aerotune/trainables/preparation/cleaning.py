"""The layers that judge training rows: outlier removal and the gap screen. Neither sees other rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from aerotune.arrays import Flags, Floats, Ints
from aerotune.trainables.preparation.series import Series
from aerotune.trainables.recipes import ScreenedOutError

if TYPE_CHECKING:
    from aerotune.signals.gap import Gap

_GAP_ROWS = 600


@dataclass(frozen=True)
class OutlierRule:
    detectors: tuple[str, ...]
    max_share: float
    span: int

    def remove(self, train: Series, kinds: Ints, whole_series: bool) -> Series:
        """Judge windows within their recording. Over a whole class, one unusual unit would be lost entire.

        Recordings too short for that are pooled by `kinds`, a number for each recording's group and class.
        Where an example is a whole series, so is an outlier: it is judged by its mean.
        """
        from aerotune.signals.outliers import MIN_ROWS

        pools = kinds[train.owners]
        if whole_series:
            means = np.add.reduceat(train.rows, np.cumsum(train.counts) - train.counts) / train.counts[:, None]
            return train.keeping(np.repeat(~self._flag(means, pools), train.counts))
        pools = np.where(train.counts >= MIN_ROWS, -1 - np.arange(len(pools)), pools)
        return train.keeping(~self._flag(train.rows, np.repeat(pools, train.counts)))

    def _flag(self, table: Floats, pools: Ints) -> Flags:
        from aerotune.signals.outliers import find_outliers

        flags, order = np.zeros(len(table), bool), np.argsort(pools, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(pools[order])) + 1):
            flags[rows] = find_outliers(table[rows], self.detectors, self.max_share, self.span)
        return flags


def gap_of(rows: Floats, classes: int, seed: int) -> "Gap":
    """The gap statistic of a sample of `rows`, searched well past the number of classes."""
    from aerotune.signals.gap import gap_statistic

    sample = np.random.default_rng(seed).permutation(len(rows))[:_GAP_ROWS]
    return gap_statistic(rows[sample], max_k=2 * classes + 4, seed=seed % 2**32)


def screen(rows: Floats, classes: int, seed: int) -> None:
    found = gap_of(rows, classes, seed).best_k
    if found != classes:
        raise ScreenedOutError(
            f"the gap screen found {found} clusters for {classes} classes. Set gap_screen: false to train anyway"
        )
