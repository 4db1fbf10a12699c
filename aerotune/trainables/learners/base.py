"""A learner trains one model once, and turns its state back into a function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

from aerotune.arrays import Floats, Ints, State
from aerotune.kernels.schedule import epoch_orders
from aerotune.trainables.recipes import TrialError

# State under this key carries a trial from step to step, and is left out of a saved model.
WORKING = "working"


@dataclass(frozen=True)
class Shape:
    """Of a network's input [batch, steps, features] and output [batch, classes]."""

    steps: int
    features: int
    classes: int


@dataclass(frozen=True)
class Lesson:
    """With no `start` the model is new. A `start` without its `working/` part gets a fresh optimiser."""

    x: Floats
    y: Ints
    shape: Shape
    seed: int
    start: State = field(default_factory=dict)
    keep_optimiser: bool = False
    device: str = "cpu"

    def epoch_orders(self, epochs: int) -> Iterator[Ints]:
        return epoch_orders(self.seed, len(self.y), epochs)


@dataclass(frozen=True)
class Trained:
    state: State
    optimizer_steps: int = 0
    losses: list[float] = field(default_factory=list)


class DivergedError(TrialError):
    def __init__(self, sign: str) -> None:
        super().__init__(f"training diverged ({sign}). Lower the learning rate")


class Learner(ABC):
    requirements: ClassVar[tuple[str, ...]] = ()

    @property
    def packs_on_gpu(self) -> bool:
        """Whether a GPU can train hundreds of its fits in one launch."""
        return False

    @abstractmethod
    def train(self, lesson: Lesson) -> Trained: ...

    @abstractmethod
    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        """A function from examples to class probabilities."""

    def initial_state(self, shape: Shape, seed: int) -> State:
        """Untrained weights that several fits can start from. Only RWI rounds ask for them."""
        raise TrialError(f"{type(self).__name__} cannot start from given weights, which RWI rounds need")
