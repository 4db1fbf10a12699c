"""A recurrent classifier as a learner. Plans name it, so it imports neither torch nor Numba until it trains."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from aerotune.trainables.learners.base import Learner, Shape
from aerotune.trainables.learners.network import WIDEST_PACKED, NetworkLearner
from aerotune.trainables.recurrent.architecture import Architecture
from aerotune.trainables.recurrent.settings import NetworkParams

if TYPE_CHECKING:
    from aerotune.kernels.gpu.lstm import Lstm
    from aerotune.trainables.recurrent.module import RecurrentClassifier


@dataclass(frozen=True)
class RecurrentLearner(NetworkLearner):
    params: NetworkParams
    architecture: Architecture

    def module(self, shape: Shape) -> "RecurrentClassifier":
        from aerotune.trainables.recurrent.module import RecurrentClassifier

        return RecurrentClassifier(self.architecture, self.params, shape)

    def fused(self) -> Learner | None:
        from aerotune.trainables.recurrent.fused import FusedLstm

        return FusedLstm(self.params, self.architecture.directions) if self.architecture.has_kernel else None

    @property
    def packs_on_gpu(self) -> bool:
        return self.params.engine == "fused" and self.architecture.has_kernel and self.params.hidden <= WIDEST_PACKED

    def gpu_network(self, shape: Shape) -> "Lstm":
        from aerotune.kernels.gpu.lstm import Lstm

        directions, mean = self.architecture.directions, self.params.pooling == "mean"
        return Lstm(shape.steps, shape.features, self.params.hidden, shape.classes, directions, mean)
