"""Feature scaling, fitted on training rows. A scaler is an array of knots [knots, features]."""

from typing import Literal

import numpy as np

from aerotune.arrays import Flags, Floats

Scaling = Literal["minmax", "standard", "quantile"]
_QUANTILES = np.linspace(0, 1, 33)
# Far outside the training range a value says no more by being larger, and must not overflow a network.
_LIMIT = 1e4


def fit_scaler(rows: Floats, scaling: Scaling) -> Floats:
    """Quantiles, or else each feature's offset, spread, lowest and highest value."""
    if scaling == "quantile":
        return np.quantile(rows, _QUANTILES, axis=0).astype(np.float32)
    low, high = rows.min(axis=0), rows.max(axis=0)
    if scaling == "minmax":
        offset, spread = low, high.astype(float) - low
    else:
        offset, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
    # A feature that varies by rounding alone is constant.
    return np.array([offset, np.where(spread > 1e-6 * np.abs(offset), spread, np.inf), low, high], np.float32)


def scale(rows: Floats, scaler: Floats, scaling: Scaling, extrapolate: bool = False) -> Floats:
    """Values stop at the training range, so that one drifting feature cannot outvote all the others."""
    if scaling == "quantile":
        # Uniform, with a mean of 0 and a variance of 1.
        levels = (_QUANTILES - 0.5) * np.sqrt(12)
        columns = [np.interp(column, knots, levels) for column, knots in zip(rows.T, scaler.T, strict=True)]
        return np.stack(columns, axis=1, dtype=np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        scaled: Floats = (rows if extrapolate else rows.clip(scaler[2], scaler[3])) - scaler[0]
        scaled /= scaler[1]
    return np.nan_to_num(scaled, copy=False).clip(-_LIMIT, _LIMIT, out=scaled)


def far_outside(rows: Floats, scaler: Floats, scaling: Scaling) -> Flags:
    """The rows with a feature that lies beyond its training range by more than twice that range."""
    low, high = scaler[[0, -1]] if scaling == "quantile" else scaler[2:]
    reach = 2 * np.maximum(high - low, 0.01 * np.abs(high)) + 1e-6
    return np.asarray(((rows < low - reach) | (rows > high + reach)).any(axis=1))
