"""Training and prediction on the fused CPU kernel, with state named as in the LightningModule."""

import math
from collections.abc import Callable

import numpy as np

from aerotune.arrays import Floats, State, nest, under
from aerotune.kernels import lstm_cpu
from aerotune.kernels.lanes import LANES
from aerotune.kernels.lstm_layout import Layout
from aerotune.kernels.optimisers import Optimiser
from aerotune.trainables.contract import WORKING
from aerotune.trainables.learners.base import Lesson, Shape, Trained
from aerotune.trainables.recurrent.settings import NetworkParams


def _readable(x: Floats) -> Floats:
    """Numba compiles read-only and writable arrays apart. Passing one kind halves the compilation."""
    view = np.ascontiguousarray(x, dtype=np.float32).view()
    view.flags.writeable = False
    return view


class FusedLstm:
    def __init__(self, params: NetworkParams, directions: int, shape: Shape) -> None:
        self.params = params
        self.layout = Layout(shape.features, params.hidden, shape.classes, directions)

    def initial_state(self, seed: int) -> State:
        """Drawn from the distributions that `nn.LSTM` and `nn.Linear` use."""
        random, state = np.random.default_rng(seed), self.layout.unpack(self.layout.zeros())
        for name, values in state.items():
            bound = (self.layout.hidden * (self.layout.directions if name.startswith("head") else 1)) ** -0.5
            values[...] = random.uniform(-bound, bound, values.shape)
        return state

    def train(self, lesson: Lesson) -> Trained:
        params, layout = self.params, self.layout
        weights, gradient = layout.pack(lesson.start), layout.zeros()
        carried = under(WORKING, lesson.start)
        means, squares = (
            carried["moments"].copy() if "moments" in carried else np.zeros((2, len(weights.flat)), np.float32)
        )
        first_step = step = int(carried["steps"][0]) if "steps" in carried else 0
        rates = (params.learning_rate, params.square_decay, params.weight_decay, params.clip_norm)
        optimiser = Optimiser(params.optimizer == "adam", *map(float, rates))
        x, y, batch_size = _readable(lesson.x), lesson.y.astype(np.int64), params.batch_size
        scratch, mean = layout.scratch(x.shape[1], batch_size), params.pooling == "mean"

        losses = []
        for order in lesson.epoch_orders(params.epochs):
            buffers = (weights, gradient, means, squares, scratch)
            losses.append(lstm_cpu.train_epoch(*buffers, x, y, order, batch_size, mean, optimiser, step))
            step += math.ceil(len(order) / batch_size)
        state = layout.unpack(weights)
        if lesson.keep_optimiser:
            state |= nest(WORKING, {"moments": np.stack([means, squares]), "steps": np.array([step])})
        return Trained(state, step - first_step, losses)

    def load(self, state: State) -> Callable[[Floats], Floats]:
        weights = self.layout.pack(state)

        def probabilities(x: Floats) -> Floats:
            out = np.empty((len(x), self.layout.classes), np.float32)
            scratch, mean = self.layout.scratch(x.shape[1], LANES), self.params.pooling == "mean"
            lstm_cpu.predict(weights, scratch, _readable(x), np.arange(len(x)), mean, out)
            return out

        return probabilities
