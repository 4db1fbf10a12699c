"""Chooses between the fused kernel and a Lightning Trainer. Both take and give the same weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.trainables.contract import WORKING
from aerotune.trainables.learners.base import DivergedError, Learner, Lesson, Shape, Trained
from aerotune.trainables.learners.lightning import LightningLearner
from aerotune.trainables.recurrent.settings import Architecture, NetworkParams

if TYPE_CHECKING:
    from aerotune.trainables.recurrent.fused import FusedLstm
    from aerotune.trainables.recurrent.module import RecurrentClassifier

# Saturated gates keep an LSTM's loss finite however far its weights fly, so they are checked too.
_LARGEST_SOUND_WEIGHT = 1e3


@dataclass(frozen=True)
class RecurrentLearner(Learner):
    architecture: Architecture
    params: NetworkParams

    @property
    def requirements(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("numba",) if self.architecture.has_kernel else LightningLearner.requirements

    def train(self, lesson: Lesson) -> Trained:
        lesson = replace(lesson, start=lesson.start or self.initial_state(lesson.shape, lesson.seed))
        fused = self.architecture.has_kernel and self.params.engine == "fused" and lesson.device == "cpu"
        trained = (self._fused(lesson.shape) if fused else self._lightning()).train(lesson)
        largest = np.max(
            [np.abs(values).max() for name, values in trained.state.items() if not name.startswith(WORKING)]
        )
        if not (largest < _LARGEST_SOUND_WEIGHT and math.isfinite(trained.losses[-1])):
            raise DivergedError(f"loss {trained.losses[-1]:.3g}, largest weight {largest:.3g}")
        return trained

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        # Wherever it was trained, a model is scored by the code that will serve it.
        return self._fused(shape).load(state) if self.architecture.has_kernel else self._lightning().load(state, shape)

    def initial_state(self, shape: Shape, seed: int) -> State:
        if self.architecture.has_kernel:
            return self._fused(shape).initial_state(seed)
        return self._lightning().initial_state(shape, seed)

    def module(self, shape: Shape) -> "RecurrentClassifier":
        from aerotune.trainables.recurrent.module import RecurrentClassifier

        return RecurrentClassifier(self.architecture, self.params, shape)

    def _lightning(self) -> LightningLearner:
        return LightningLearner(self.module, self.params.epochs, self.params.batch_size)

    def _fused(self, shape: Shape) -> "FusedLstm":
        from aerotune.trainables.recurrent.fused import FusedLstm

        return FusedLstm(self.params, self.architecture.directions, shape)
