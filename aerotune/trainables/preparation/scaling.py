"""Feature scaling, fitted on training rows. A scaler is an array of knots [knots, features]."""

from typing import Literal

import numpy as np

from aerotune.arrays import Floats

Scaling = Literal["minmax", "standard", "quantile"]
_QUANTILES = np.linspace(0, 1, 33)
# Far outside the training range a value says no more by being larger, and must not overflow a network.
_LIMIT = 1e4


def fit_scaler(rows: Floats, scaling: Scaling) -> Floats:
    if scaling == "quantile":
        return np.quantile(rows, _QUANTILES, axis=0).astype(np.float32)
    if scaling == "minmax":
        offset, spread = rows.min(axis=0), rows.max(axis=0).astype(float) - rows.min(axis=0)
    else:
        offset, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
    # A feature that varies by rounding alone is constant.
    return np.array([offset, np.where(spread > 1e-6 * np.abs(offset), spread, np.inf)], np.float32)


def scale(rows: Floats, scaler: Floats, scaling: Scaling) -> Floats:
    if scaling == "quantile":
        # Uniform, with a mean of 0 and a variance of 1.
        levels = (_QUANTILES - 0.5) * np.sqrt(12)
        columns = [np.interp(column, knots, levels) for column, knots in zip(rows.T, scaler.T, strict=True)]
        return np.stack(columns, axis=1, dtype=np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        scaled: Floats = np.nan_to_num((rows - scaler[0]) / scaler[1], copy=False)
    return scaled.clip(-_LIMIT, _LIMIT, out=scaled)
