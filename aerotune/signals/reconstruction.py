"""What compression keeps of a signal, judged by recovering it with orthogonal matching pursuit."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pywt
from scipy import fft, stats
from sklearn.linear_model import orthogonal_mp

from aerotune.arrays import Floats
from aerotune.signals.compression import compress, sensing_blocks

Basis = Literal["dct", "wavelet"]


def _atoms(length: int, basis: Basis) -> Floats:
    """The basis functions, as columns."""
    identity = np.eye(length)
    if basis == "dct":
        return np.asarray(fft.idct(identity, norm="ortho", axis=0))
    return np.concatenate(pywt.wavedec(identity, "sym4", mode="periodization"), axis=1)


def reconstruct(measurements: Floats, length: int, ratio: float, seed: int, basis: Basis = "dct") -> Floats:
    """The sparse signals [n, length] that explain `measurements` [n, M]."""
    atoms = _atoms(length, basis)
    dictionary = np.concatenate(list(sensing_blocks(length, ratio, seed))) @ atoms
    norms = np.linalg.norm(dictionary, axis=0)
    # scikit-learn warns when a signal is explained by fewer atoms than it was allowed.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        sparsity = max(1, len(dictionary) // 3)
        weights = orthogonal_mp(dictionary / norms, measurements.T, n_nonzero_coefs=sparsity, precompute=True)
    signals: Floats = (weights.reshape(len(norms), -1).T / norms) @ atoms.T
    return signals


def retention(signals: Floats, ratios: Sequence[float], seed: int = 0, basis: Basis = "dct") -> list[dict[str, float]]:
    """For each ratio, how the recovered `signals` [n, length] compare with the originals, on average.

    The first row, with ratio 0, describes the originals.
    """
    signals = signals.astype(float) - signals.mean(axis=1, keepdims=True)

    def describe(ratio: float, recovered: Floats) -> dict[str, float]:
        power, recovered_power = (np.abs(fft.rfft(values)) ** 2 for values in (signals, recovered))
        return {
            "compression": ratio,
            "correlation": float(stats.pearsonr(signals, recovered, axis=1).statistic.mean()),
            "kurtosis": float(stats.kurtosis(recovered, axis=1, fisher=False).mean()),
            "skewness": float(stats.skew(recovered, axis=1).mean()),
            # Energy that recovery adds at other frequencies does not count as kept.
            "energy_kept": float((np.minimum(power, recovered_power).sum(axis=1) / power.sum(axis=1)).mean()),
        }

    length = signals.shape[1]
    recoveries = ((ratio, reconstruct(compress(signals, ratio, seed), length, ratio, seed, basis)) for ratio in ratios)
    return [describe(0.0, signals), *(describe(*recovery) for recovery in recoveries)]
