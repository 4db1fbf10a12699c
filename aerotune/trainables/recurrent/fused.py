"""An LSTM or BiLSTM on the fused CPU kernel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.kernels.cpu import lstm
from aerotune.kernels.cpu.lstm_layout import Layout
from aerotune.trainables.learners.base import Lesson, Shape
from aerotune.trainables.learners.fused import Epoch, FusedLearner
from aerotune.trainables.recurrent.settings import NetworkParams
from aerotune.vectors.lanes import LANES
from aerotune.vectors.memory import readable


@dataclass(frozen=True)
class FusedLstm(FusedLearner):
    params: NetworkParams
    directions: int

    def layout(self, shape: Shape) -> Layout:
        return Layout(shape.features, self.params.hidden, shape.classes, self.directions)

    def initial_state(self, shape: Shape, seed: int) -> State:
        """Drawn from the distributions that `nn.LSTM` and `nn.Linear` use."""
        random, layout = np.random.default_rng(seed), self.layout(shape)
        state = layout.unpack(layout.zeros())
        for name, values in state.items():
            bound = (layout.hidden * (layout.directions if name.startswith("head") else 1)) ** -0.5
            values[...] = random.uniform(-bound, bound, values.shape)
        return state

    def epoch(self, lesson: Lesson) -> Epoch:
        x, y, batch_size = readable(lesson.x), lesson.y.astype(np.int64), self.params.batch_size
        scratch, mean = self.layout(lesson.shape).scratch(x.shape[1], batch_size), self.params.pooling == "mean"
        return lambda buffers, order, *rest: lstm.train_epoch(*buffers, scratch, x, y, order, batch_size, mean, *rest)  # type: ignore[call-arg]

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        layout = self.layout(shape)
        weights = layout.pack(state)

        def probabilities(x: Floats) -> Floats:
            out = np.empty((len(x), layout.classes), np.float32)
            scratch, mean = layout.scratch(x.shape[1], LANES), self.params.pooling == "mean"
            lstm.predict(weights, scratch, readable(x), np.arange(len(x)), mean, out)
            return out

        return probabilities
