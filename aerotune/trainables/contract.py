"""What the platform needs from a method. It never asks for more, nor for a method's name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from aerotune.arrays import Floats, Ints, State
from aerotune.data.recordings import Block
from aerotune.data.spec import Kind, Section
from aerotune.data.splits import Partition
from aerotune.hashing import derive_seed
from aerotune.search_spaces.ranges import Value
from aerotune.trainables.recipes import Job, Recipe

# State under this key carries a trial from step to step, and is left out of a saved model.
WORKING = "working"


class Params(Section):
    """A method's settings, as typed fields whose defaults are the published values."""


P = TypeVar("P", bound=Params)


@dataclass(frozen=True)
class Problem:
    """What a model must know about its input and output. It is stored with the model."""

    kind: Kind
    classes: tuple[str, ...]
    normal: int
    channels: int  # of a signal, or the features of a sequence
    length: int  # of the median recording
    sample_rate: float | None = None
    fault_orders: tuple[float, ...] = ()


@dataclass(frozen=True)
class Development:
    """The recordings outside test, numbered from 0. Training and choices see nothing else."""

    problem: Problem
    labels: Ints
    groups: Ints  # numbered in a seeded order
    grouped: bool  # false where each recording is a group of its own
    partitions: tuple[Partition, ...]
    signal_ranges: tuple[tuple[tuple[float, ...], ...], ...]  # [partition][low, high][channel], of training rows
    chunks: tuple[Recipe, ...]  # sources that hold the recordings in order, as lists of blocks
    source: Recipe  # this object, for recipes that need it
    seed: int
    metric: str


@dataclass(frozen=True)
class Step(Generic[P]):
    """One step of one trial. `state` is what the step before left, and is empty at step 1."""

    params: P
    trial: int
    number: int
    state: State
    data: Development

    def seed(self, *fit: object) -> int:
        return derive_seed(self.data.seed, self.trial, self.number, *fit)


@dataclass(frozen=True)
class Outcome:
    """A finished step. `metrics` holds `validation_log_loss` and `validation_<the search's metric>`."""

    state: State
    metrics: dict[str, float]
    optimizer_steps: int
    seconds: float  # spent training, summed over the fits
    losses: list[float]  # of each epoch, averaged over the fits


@dataclass(frozen=True)
class Prediction:
    probabilities: Floats  # [recordings, classes]
    window_probabilities: Floats  # [examples, classes]
    owners: Ints  # the recording that each example was cut from


Predictor = Callable[[Sequence[Block]], Prediction]


@dataclass(frozen=True)
class Ablation:
    """A row of `aerotune compare`: the method's best settings with these changed."""

    study: str
    label: str
    changes: Mapping[str, Value] = field(default_factory=dict)


class Method(ABC, Generic[P]):
    """Planning and combining run on Tune's actors, so they must be quick and should not import torch."""

    params_type: type[P]
    # Preset name to settings in the range grammar. Built-in methods keep theirs in `search_spaces`.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    sampler: ClassVar[str] = "tpe"
    uses_gpu: ClassVar[bool] = True
    # What `run` scores beside the winner, and what `compare` sweeps.
    cheap_baseline: ClassVar[str] = "logistic"
    baselines: ClassVar[tuple[str, ...]] = ("logistic",)

    @abstractmethod
    def steps(self, params: P) -> int:
        """How many steps a trial takes unless it is pruned. Every step gives a whole model."""

    @abstractmethod
    def plan(self, step: Step[P]) -> Sequence[Job]:
        """The step's fits, which run in parallel."""

    @abstractmethod
    def combine(self, step: Step[P], results: Sequence[Any]) -> Outcome:
        """Make a model and its validation scores from the results of the planned fits."""

    @abstractmethod
    def predictor(self, params: P, problem: Problem, state: State, partitions: Iterable[int]) -> Predictor:
        """Raw recordings to probabilities, averaged over the models of the given partitions."""

    @abstractmethod
    def samples_needed(self, params: P, problem: Problem) -> int:
        """The length of the shortest recording that these settings can use."""

    @abstractmethod
    def requirements(self, params: P) -> Iterable[str]:
        """The distributions that prediction needs beyond NumPy and SciPy."""

    def defaults_for(self, problem: Problem) -> Mapping[str, Value]:
        """Values that replace the preset's on this kind of data. The sweep file can still change them."""
        return {}

    def unused(self, problem: Problem) -> Iterable[str]:
        """Settings that mean nothing on this kind of data."""
        return ()

    def remarks(self, params: P, problem: Problem) -> Iterable[str]:
        """What `check` should say about these settings, such as a layer that would do nothing."""
        return ()

    def ablations(self, params: P, problem: Problem) -> Iterable[Ablation]:
        return ()
