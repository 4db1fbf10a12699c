"""The folds of an RWI round. They lie inside a partition's training rows, and stay fixed across rounds."""

from dataclasses import replace

import numpy as np

from aerotune.arrays import Flags
from aerotune.data.dealing import deal, groups_per_class
from aerotune.hashing import derive_seed
from aerotune.trainables.contract import Development
from aerotune.trainables.preparation.pipeline import Prepared
from aerotune.trainables.preparation.selection import Selection, select
from aerotune.trainables.preparation.series import Runs
from aerotune.trainables.recipes import TrialError


def select_fold(fold: int, folds: int, smote: bool, data: Development, prepared: Prepared) -> Selection:
    """Hold out groups where each class has enough, else recordings, else contiguous blocks."""
    owners, labels = prepared.train.owners, prepared.labels
    # Recordings are dealt group by group, so that every fold trains on some of each group.
    by_group = np.argsort(np.argsort(data.groups, kind="stable"))
    for units in (data.groups[owners], by_group[owners]):
        if groups_per_class(units, labels, prepared.shape.classes).min() >= folds:
            held_out = deal(units, labels, [1] * folds) == fold
            training = ~held_out
            break
    else:
        training, held_out = _blocks(prepared.train, fold, folds)
    if not held_out.any() or len(np.unique(labels[training])) < prepared.shape.classes:
        raise TrialError(
            f"the training recordings are too few and too short for {folds} folds. "
            "Lower window, sequence_length or folds, or add recordings"
        )
    selection = select(prepared, np.flatnonzero(training), smote, derive_seed(data.seed, fold))
    return replace(selection, held_out=np.flatnonzero(held_out))


def _blocks(runs: Runs, fold: int, folds: int) -> tuple[Flags, Flags]:
    """Hold out a stretch of every series. A gap of one window separates it from the training runs."""
    counts = np.bincount(runs.series)
    position = np.arange(len(runs.series)) - (np.cumsum(counts) - counts)[runs.series]
    # A series with fewer runs than folds takes its turn by recording.
    turn = np.where(counts[runs.series] < folds, runs.owners, 0)
    held_out = (position * folds // counts[runs.series] + turn) % folds == fold
    first, last = np.full(len(counts), np.inf), np.full(len(counts), -np.inf)
    np.minimum.at(first, runs.series[held_out], runs.starts[held_out])
    np.maximum.at(last, runs.series[held_out], runs.starts[held_out])
    reach = runs.x.shape[1]
    return (runs.starts < first[runs.series] - reach) | (runs.starts > last[runs.series] + reach), held_out
