"""What the CPU kernels' layouts share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar

from aerotune.arrays import Floats, State

Weights = TypeVar("Weights")
# A PyTorch parameter's name, its place among the kernel's weights, and its shape.
View = tuple[str, Floats, tuple[int, ...]]


class NamedLayout(ABC, Generic[Weights]):
    """Moves between a kernel's weights and arrays named as in the LightningModule's `state_dict`."""

    @abstractmethod
    def zeros(self) -> Weights:
        """Views into one vector, which is their `flat`."""

    @abstractmethod
    def views(self, weights: Weights) -> Iterator[View]: ...

    def pack(self, state: State) -> Weights:
        weights = self.zeros()
        for name, view, _ in self.views(weights):
            view[...] = state[name].reshape(view.shape)
        return weights

    def unpack(self, weights: Weights) -> State:
        return {name: view.copy().reshape(shape) for name, view, shape in self.views(weights)}
