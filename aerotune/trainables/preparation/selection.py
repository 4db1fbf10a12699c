"""Which of the prepared training examples a fit learns from."""

from dataclasses import dataclass, field

import numpy as np

from aerotune.arrays import Floats, Ints
from aerotune.trainables.preparation.pipeline import Prepared

SMOTE_NEIGHBOURS = 3


@dataclass(frozen=True)
class Selection:
    """Synthetic examples are made from `rows` alone, and are only ever trained on."""

    rows: Ints
    synthetic_x: Floats
    synthetic_y: Ints
    held_out: Ints = field(default_factory=lambda: np.empty(0, int))

    def examples(self, prepared: Prepared) -> tuple[Floats, Ints]:
        x, y = prepared.train.x[self.rows], prepared.labels[self.rows]
        if not len(self.synthetic_y):
            return x, y
        return np.concatenate([x, self.synthetic_x.reshape(-1, *x.shape[1:])]), np.concatenate([y, self.synthetic_y])


def select(prepared: Prepared, rows: Ints, smote: bool, seed: int) -> Selection:
    """`rows`, with the smaller classes raised to the largest by SMOTE if asked."""
    labels = prepared.labels[rows]
    counts = np.bincount(labels)
    wanted = np.where(counts > 0, counts.max() - counts, 0) * smote
    if not wanted.any():
        return Selection(rows, np.empty(0, np.float32), labels[:0])
    from aerotune.signals.oversampling import synthesise

    flat = prepared.train.x.reshape(len(prepared.labels), -1)
    made = [synthesise(flat[rows[labels == c]], int(wanted[c]), SMOTE_NEIGHBOURS, seed) for c in np.flatnonzero(wanted)]
    return Selection(rows, np.concatenate(made), np.repeat(np.arange(len(wanted)), wanted))


def select_all(smote: bool, seed: int, prepared: Prepared) -> Selection:
    return select(prepared, np.arange(len(prepared.labels)), smote, seed)
