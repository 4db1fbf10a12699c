"""Training on a fused CPU kernel, with state named as in the network's LightningModule."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from aerotune.arrays import Ints
from aerotune.kernels.cpu.layout import NamedLayout
from aerotune.kernels.optimiser import Optimiser
from aerotune.trainables.learners.base import Learner, Lesson, Shape, Trained
from aerotune.trainables.learners.moments import Moments
from aerotune.trainables.learners.settings import TrainingParams

# Takes (weights, gradient, means, squares), the rows in order, the optimiser and the steps so far. Returns the loss.
Epoch = Callable[[tuple[Any, ...], Ints, Optimiser, int], float]


@dataclass(frozen=True)
class FusedLearner(Learner):
    params: TrainingParams

    requirements = ("numba",)

    @abstractmethod
    def layout(self, shape: Shape) -> NamedLayout[Any]: ...

    @abstractmethod
    def epoch(self, lesson: Lesson) -> Epoch: ...

    def train(self, lesson: Lesson) -> Trained:
        params, layout, epoch = self.params, self.layout(lesson.shape), self.epoch(lesson)
        weights, gradient = layout.pack(lesson.start), layout.zeros()
        # They are stored by name, since the flat layout depends on the CPU's vector width.
        stored, first_step = Moments.of(lesson.start)
        means, squares = map(layout.pack, stored) if stored else (layout.zeros(), layout.zeros())
        optimiser, step, losses = params.kernel_optimiser, first_step, []
        for order in lesson.epoch_orders(params.epochs):
            losses.append(epoch((weights, gradient, means.flat, squares.flat), order, optimiser, step))
            step += math.ceil(len(order) / params.batch_size)
        state = layout.unpack(weights)
        if lesson.keep_optimiser:
            state |= Moments([layout.unpack(means), layout.unpack(squares)], step).state()
        return Trained(state, step - first_step, losses)
