"""What the launcher needs to know about a kind of network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from aerotune.arrays import Floats, State


class Layer(NamedTuple):
    """One matrix of the kernel's weights: PyTorch's weight matrices side by side, then its biases."""

    outputs: int
    inputs: dict[str, int]  # of each weight matrix, by name
    biases: tuple[str, ...]


class Network(ABC):
    # Triton functions. `learn` leaves a minibatch's gradient and returns its summed loss. `answer` writes outputs.
    learn: ClassVar[Any]
    answer: ClassVar[Any]

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, ...]:
        """Up to six numbers, which `learn` and `answer` are given."""

    @property
    @abstractmethod
    def layers(self) -> Sequence[Layer]: ...

    @property
    @abstractmethod
    def outputs(self) -> int:
        """Of `answer`, for each example."""

    @property
    @abstractmethod
    def scratch(self) -> int:
        """The floats of working memory for each example of a minibatch."""

    @cached_property
    def weights(self) -> int:
        return sum(places.size for places in self._places.values())

    def pack(self, state: State, flat: Floats) -> None:
        """Fill `flat` from arrays named as in the LightningModule's `state_dict`."""
        for name, places in self._places.items():
            flat[places] = state[name]

    def unpack(self, flat: Floats) -> State:
        return {name: flat[places] for name, places in self._places.items()}

    @cached_property
    def _places(self) -> State:
        places: State = {}
        first = 0
        for outputs, inputs, biases in self.layers:
            width = sum(inputs.values())
            matrix = first + np.arange(outputs * (width + len(biases))).reshape(outputs, -1)
            places |= dict(zip(inputs, np.hsplit(matrix, np.cumsum([*inputs.values()])), strict=False))
            places |= dict(zip(biases, matrix.T[width:], strict=True))
            first += matrix.size
        return places
