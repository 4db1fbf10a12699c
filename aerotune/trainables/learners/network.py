"""A built-in network: a LightningModule, and where there is one a fused kernel that gives the same weights."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.trainables.learners.base import WORKING, DivergedError, Learner, Lesson, Shape, Trained
from aerotune.trainables.learners.lightning import LightningLearner
from aerotune.trainables.learners.moments import TORCH_OPTIMISERS
from aerotune.trainables.learners.settings import TrainingParams

if TYPE_CHECKING:
    from pytorch_lightning import LightningModule

    from aerotune.kernels.gpu.network import Network

# Saturated gates keep a loss finite however far the weights fly, so they are checked too.
_LARGEST_SOUND_WEIGHT = 1e3

# The GPU kernel gives a fit one multiprocessor. A wider network makes better use of cuDNN and the whole card.
WIDEST_PACKED = 128


def checked(trained: Trained) -> Trained:
    weights = [values.ravel() for name, values in trained.state.items() if not name.startswith(WORKING)]
    largest = np.abs(np.concatenate(weights)).max()
    if not (largest < _LARGEST_SOUND_WEIGHT and math.isfinite(trained.losses[-1])):
        raise DivergedError(f"loss {trained.losses[-1]:.3g}, largest weight {largest:.3g}")
    return trained


@dataclass(frozen=True)
class NetworkLearner(Learner):
    params: TrainingParams

    @abstractmethod
    def module(self, shape: Shape) -> "LightningModule": ...

    @abstractmethod
    def fused(self) -> Learner | None: ...

    @abstractmethod
    def gpu_network(self, shape: Shape) -> "Network":
        """Asked for only where `packs_on_gpu`."""

    @property
    def requirements(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._serving().requirements

    def train(self, lesson: Lesson) -> Trained:
        lesson = replace(lesson, start=lesson.start or self.initial_state(lesson.shape, lesson.seed))
        on_kernel = self.params.engine == "fused" and lesson.device == "cpu" and TORCH_OPTIMISERS not in lesson.start
        return checked((self._serving() if on_kernel else self._lightning()).train(lesson))

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        return self._serving().load(state, shape)

    def initial_state(self, shape: Shape, seed: int) -> State:
        return self._serving().initial_state(shape, seed)

    def _serving(self) -> Learner:
        return self.fused() or self._lightning()

    def _lightning(self) -> LightningLearner:
        return LightningLearner(self.module, self.params.epochs, self.params.batch_size)
