"""Arrays as the kernels want them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

from aerotune.arrays import Floats, State

Weights = TypeVar("Weights")
# A PyTorch parameter's name, its place among the kernel's weights, and its shape.
View = tuple[str, Floats, tuple[int, ...]]


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


def readable(x: Floats) -> Floats:
    """Numba compiles read-only and writable arrays apart. Passing one kind halves the compilation."""
    view = np.ascontiguousarray(x, dtype=np.float32).view()
    view.flags.writeable = False
    return view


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
