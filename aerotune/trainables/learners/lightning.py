"""Any LightningModule as a learner. This module imports no torch, so that plans can name it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from aerotune.arrays import Floats, State
from aerotune.trainables.learners.base import Learner, Lesson, Shape, Trained

if TYPE_CHECKING:
    from pytorch_lightning import LightningModule


@dataclass(frozen=True)
class LightningLearner(Learner):
    """`build` makes a module whose `forward` gives logits, and whose `training_step` takes `(x, y)`."""

    build: Callable[[Shape], "LightningModule"]
    epochs: int
    batch_size: int

    requirements = ("torch", "pytorch-lightning")

    def train(self, lesson: Lesson) -> Trained:
        from aerotune.trainables.learners.torch_training import fit, restore

        module = restore(self.build, lesson.shape, lesson.seed, lesson.start)
        return fit(module, lesson, self.epochs, self.batch_size)

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        from aerotune.trainables.learners.torch_training import as_function, restore

        return as_function(restore(self.build, shape, 0, state))

    def initial_state(self, shape: Shape, seed: int) -> State:
        from aerotune.trainables.learners.torch_training import restore, weights_of

        return weights_of(restore(self.build, shape, seed, {}))
