"""Training on a fused CPU kernel, with state named as in the network's LightningModule."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aerotune.arrays import Ints, nest, under
from aerotune.kernels.optimisers import Optimiser
from aerotune.trainables.contract import WORKING
from aerotune.trainables.learners.base import Learner, Lesson, Shape, Trained
from aerotune.trainables.learners.settings import TrainingParams

# Takes (weights, gradient, means, squares), the rows in order, the optimiser and the steps so far. Returns the loss.
Epoch = Callable[[tuple[Any, ...], Ints, Optimiser, int], float]


@dataclass(frozen=True)
class FusedLearner(Learner):
    params: TrainingParams

    requirements = ("numba",)

    @abstractmethod
    def layout(self, shape: Shape) -> Any:
        """Has `zeros`, `pack` and `unpack`, for weights with a `flat` vector."""

    @abstractmethod
    def epoch(self, lesson: Lesson) -> Epoch: ...

    def train(self, lesson: Lesson) -> Trained:
        params, layout, epoch = self.params, self.layout(lesson.shape), self.epoch(lesson)
        weights, gradient = layout.pack(lesson.start), layout.zeros()
        carried = under(WORKING, lesson.start)
        # Stored by name, since the flat layout depends on the CPU's vector width.
        means, squares = (
            layout.pack(under(name, carried)) if "steps" in carried else layout.zeros() for name in ("means", "squares")
        )
        first_step = step = int(carried["steps"][0]) if "steps" in carried else 0
        rates = (params.learning_rate, params.square_decay, params.weight_decay, params.clip_norm)
        optimiser = Optimiser(params.optimizer == "adam", *map(float, rates))
        losses = []
        for order in lesson.epoch_orders(params.epochs):
            losses.append(epoch((weights, gradient, means.flat, squares.flat), order, optimiser, step))
            step += math.ceil(len(order) / params.batch_size)
        state = layout.unpack(weights)
        if lesson.keep_optimiser:
            moments = nest("means", layout.unpack(means)) | nest("squares", layout.unpack(squares))
            state |= nest(WORKING, moments | {"steps": np.array([step])})
        return Trained(state, step - first_step, losses)
