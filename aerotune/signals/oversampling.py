"""SMOTE that always delivers the rows asked for."""

import numpy as np
from imblearn.over_sampling import SMOTE, BorderlineSMOTE

from aerotune.arrays import Floats

_DANGER_NEIGHBOURS = 10


def synthesise(rows: Floats, count: int, neighbours: int, seed: int, opposing: Floats | None = None) -> Floats:
    """`count` new rows between neighbours among `rows` [n, features].

    With `opposing` rows, they start from the points that lie near those (Borderline-SMOTE). That adds
    nothing, silently, when no point is in danger, and plain SMOTE takes over. A lone row is repeated.
    """
    if count == 0 or len(rows) == 1:
        return np.repeat(rows[:1], count, axis=0)
    settings = {
        "sampling_strategy": {1: len(rows) + count},
        "k_neighbors": min(neighbours, len(rows) - 1),
        "random_state": seed,
    }

    def added(sampler: SMOTE, others: Floats) -> Floats:
        x, y = np.concatenate([rows, others]), np.repeat([1, 0], [len(rows), len(others)])
        return np.asarray(sampler.fit_resample(x, y)[0][len(x) :], dtype=rows.dtype)

    if opposing is not None:
        reach = min(_DANGER_NEIGHBOURS, len(rows) + len(opposing) - 1)
        borderline = added(BorderlineSMOTE(m_neighbors=reach, **settings), opposing)
        if len(borderline) == count:
            return borderline
    # The library insists on a second class, which plain SMOTE never looks at.
    return added(SMOTE(**settings), rows[:1])
