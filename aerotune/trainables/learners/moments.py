"""An optimiser's state as the kernels store it: by the weights' names, so that any engine can go on from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aerotune.arrays import State, nest, under
from aerotune.trainables.learners.base import WORKING

# A Trainer's optimisers, as `torch.save` writes them. Only Lightning can go on from these.
TORCH_OPTIMISERS = f"{WORKING}/optimisers"
_NAMES = (f"{WORKING}/means", f"{WORKING}/squares")
_STEPS = f"{WORKING}/steps"


class Moments(NamedTuple):
    means_and_squares: Sequence[State] = ()  # empty for a fresh optimiser
    steps: int = 0

    @classmethod
    def of(cls, state: State) -> "Moments":
        return cls([under(name, state) for name in _NAMES], int(state[_STEPS][0])) if _STEPS in state else cls()

    def state(self) -> State:
        means, squares = map(nest, _NAMES, self.means_and_squares)
        return means | squares | {_STEPS: np.array([self.steps])}
