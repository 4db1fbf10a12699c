"""A recurrent classifier as a learner. Plans name it, so it imports neither torch nor Numba until it trains."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from aerotune.trainables.learners.base import Learner, Shape
from aerotune.trainables.learners.network import NetworkLearner
from aerotune.trainables.recurrent.settings import Architecture, NetworkParams

if TYPE_CHECKING:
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
