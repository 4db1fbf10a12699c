"""The autoencoder on the fused CPU kernel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.kernels.cpu import autoencoder
from aerotune.kernels.cpu.autoencoder_layout import Layout
from aerotune.trainables.learners.base import Lesson, Shape
from aerotune.trainables.learners.fused import Epoch, FusedLearner
from aerotune.vectors.memory import readable

_ENCODING_BATCH = 64


@dataclass(frozen=True)
class FusedAutoencoder(FusedLearner):
    hidden: int
    shortcut: bool

    def layout(self, shape: Shape) -> Layout:
        return Layout(shape.features, self.hidden, self.shortcut)

    def initial_state(self, shape: Shape, seed: int) -> State:
        """Drawn from the distribution that `nn.Linear` uses."""
        random, layout = np.random.default_rng(seed), self.layout(shape)
        state = layout.unpack(layout.zeros())
        for name, values in state.items():
            inputs = state[name.replace("bias", "weight")].shape[1]
            values[...] = random.uniform(-1, 1, values.shape) * inputs**-0.5
        return state

    def epoch(self, lesson: Lesson) -> Epoch:
        x, batch_size = readable(lesson.x), min(self.params.batch_size, len(lesson.x))
        scratch = self.layout(lesson.shape).scratch(batch_size)
        return lambda buffers, order, *rest: autoencoder.train_epoch(*buffers, scratch, x, order, batch_size, *rest)  # type: ignore[call-arg]

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        layout = self.layout(shape)
        weights = layout.pack(state)

        def encode(x: Floats) -> Floats:
            out = np.empty((len(x), 2))
            autoencoder.encode(weights, layout.scratch(_ENCODING_BATCH), readable(x), np.arange(len(x)), out)
            return out

        return encode
