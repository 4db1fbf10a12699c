"""A built-in network: a LightningModule, and where there is one a fused kernel that gives the same weights."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.trainables.contract import WORKING
from aerotune.trainables.learners.base import DivergedError, Learner, Lesson, Shape, Trained
from aerotune.trainables.learners.lightning import LightningLearner
from aerotune.trainables.learners.settings import TrainingParams

if TYPE_CHECKING:
    from pytorch_lightning import LightningModule

# Saturated gates keep a loss finite however far the weights fly, so they are checked too.
_LARGEST_SOUND_WEIGHT = 1e3


@dataclass(frozen=True)
class NetworkLearner(Learner):
    params: TrainingParams

    @abstractmethod
    def module(self, shape: Shape) -> "LightningModule": ...

    @abstractmethod
    def fused(self) -> Learner | None: ...

    @property
    def requirements(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._serving().requirements

    def train(self, lesson: Lesson) -> Trained:
        lesson = replace(lesson, start=lesson.start or self.initial_state(lesson.shape, lesson.seed))
        fused = self.fused() if self.params.engine == "fused" and lesson.device == "cpu" else None
        trained = (fused or self._lightning()).train(lesson)
        weights = [values.ravel() for name, values in trained.state.items() if not name.startswith(WORKING)]
        largest = np.abs(np.concatenate(weights)).max()
        if not (largest < _LARGEST_SOUND_WEIGHT and math.isfinite(trained.losses[-1])):
            raise DivergedError(f"loss {trained.losses[-1]:.3g}, largest weight {largest:.3g}")
        return trained

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        # Wherever it was trained, a model is scored by the code that will serve it.
        return self._serving().load(state, shape)

    def initial_state(self, shape: Shape, seed: int) -> State:
        return self._serving().initial_state(shape, seed)

    def _serving(self) -> Learner:
        return self.fused() or self._lightning()

    def _lightning(self) -> LightningLearner:
        return LightningLearner(self.module, self.params.epochs, self.params.batch_size)
