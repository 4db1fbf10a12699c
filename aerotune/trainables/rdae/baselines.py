"""The RDAE paper's baselines: the autoencoder without its shortcut, kernel PCA and PCA."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from aerotune.arrays import Floats, State
from aerotune.trainables.indicators.method import Indicator, IndicatorParams
from aerotune.trainables.learners.base import Learner, Lesson, Shape, Trained
from aerotune.trainables.rdae.method import Rdae

# Kernel PCA costs the square of its rows, so it is fitted on a sample.
_KERNEL_ROWS = 2000
_ROWS_PER_PASS = 1024


class DeepAutoencoder(Rdae):
    shortcut = False
    baselines = ("pca",)


class PcaLearner(Learner):
    def train(self, lesson: Lesson) -> Trained:
        from sklearn.decomposition import PCA

        with np.errstate(invalid="ignore"):
            fitted = PCA(1, svd_solver="covariance_eigh").fit(lesson.x.astype(float))
        return Trained({"mean": fitted.mean_, "axis": fitted.components_[0]})

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        def encode(x: Floats) -> Floats:
            centred = x - state["mean"]
            # Not a matrix product, whose rounding would depend on the other rows.
            scores = (centred * state["axis"]).sum(axis=1)
            return np.column_stack([scores, ((centred - scores[:, None] * state["axis"]) ** 2).mean(axis=1)])

        return encode


class Pca(Indicator[IndicatorParams]):
    params_type = IndicatorParams
    uses_gpu = False
    baselines = ()

    def learner(self, params: IndicatorParams) -> PcaLearner:
        return PcaLearner()


class KernelPcaParams(IndicatorParams):
    # Of the RBF kernel, on the mean squared difference between two cycles' scaled features.
    gamma: float = Field(default=1, gt=0)


@dataclass(frozen=True)
class KernelPcaLearner(Learner):
    gamma: float

    def train(self, lesson: Lesson) -> Trained:
        from sklearn.decomposition import KernelPCA

        rows = lesson.x[np.sort(next(lesson.epoch_orders(1))[:_KERNEL_ROWS])].astype(float)
        kernel = self._kernel(rows, rows)
        fitted = KernelPCA(1, kernel="precomputed", random_state=lesson.seed).fit(kernel)
        # The weights add up to zero, so centring the kernel only shifts the score.
        weights = fitted.eigenvectors_[:, 0] / np.sqrt(max(fitted.eigenvalues_[0], 1e-12))
        return Trained({"rows": rows, "weights": weights, "offset": np.array([kernel.mean(axis=0) @ weights])})

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        def encode(x: Floats) -> Floats:
            passes = (x[first : first + _ROWS_PER_PASS] for first in range(0, len(x), _ROWS_PER_PASS))
            scores = np.concatenate(
                [(self._kernel(some, state["rows"]) * state["weights"]).sum(axis=1) for some in passes]
            )
            # Kernel PCA reconstructs nothing, so it has no error to break ties with.
            return np.column_stack([scores - state["offset"], np.zeros(len(x))])

        return encode

    def _kernel(self, x: Floats, rows: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        return np.asarray(np.exp(-self.gamma / x.shape[1] * cdist(x, rows, "sqeuclidean")))


class KernelPca(Indicator[KernelPcaParams]):
    params_type = KernelPcaParams
    uses_gpu = False

    def learner(self, params: KernelPcaParams) -> KernelPcaLearner:
        return KernelPcaLearner(params.gamma)
