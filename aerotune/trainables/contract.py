"""What the platform needs from a method. It never asks for more, nor for a method's name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic

from typing_extensions import TypeVar

from aerotune.arrays import Flags, Floats, Ints, State
from aerotune.data.recordings import Block
from aerotune.data.spec import Kind, Section
from aerotune.data.splits import Partition
from aerotune.hashing import derive_seed
from aerotune.search_spaces.ranges import Value
from aerotune.trainables.exhibits import Exhibit
from aerotune.trainables.recipes import Job, Recipe

if TYPE_CHECKING:
    from aerotune.trainables.model import Model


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
    sample_rates: tuple[float, ...] = ()  # of the training recordings
    fault_orders: tuple[float, ...] = ()

    @property
    def sample_rate(self) -> float | None:
        """Recordings are brought down to the lowest rate, where all have content."""
        return min(self.sample_rates, default=None)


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


D = TypeVar("D", default=Development)


@dataclass(frozen=True)
class Step(Generic[P, D]):
    """One step of one trial. `state` is what the step before left, and is empty at step 1."""

    params: P
    trial: int
    number: int
    state: State
    data: D
    sweep_seed: int

    def seed(self, *fit: object) -> int:
        return derive_seed(self.sweep_seed, self.trial, self.number, *fit)


@dataclass(frozen=True)
class Outcome:
    """A finished step. `metrics` holds `validation_<the search's metric>`."""

    state: State
    metrics: dict[str, float]
    loss: float  # on validation; it breaks ties
    optimizer_steps: int
    seconds: float  # spent training, summed over the fits
    losses: list[float]  # of each epoch, averaged over the fits


def mean_losses(curves: Iterable[list[float]]) -> list[float]:
    return [sum(epoch) / len(epoch) for epoch in zip(*curves, strict=False)]


@dataclass(frozen=True)
class Prediction:
    probabilities: Floats  # [recordings, classes]
    window_probabilities: Floats  # [examples, classes]
    owners: Ints  # the recording that each example was cut from
    unfamiliar: Flags  # recordings most of whose windows lie far from the training data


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
    kinds: ClassVar[tuple[str, ...]]  # of data
    metrics: ClassVar[tuple[str, ...]]  # that a search can maximise, the default first
    # Preset name to settings in the range grammar. Built-in methods keep theirs in `search_spaces`.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    sampler: ClassVar[str] = "tpe"
    # Whether a trial's first step can take an earlier model's state, and go on from its weights.
    starts_from_weights: ClassVar[bool] = False
    uses_gpu: ClassVar[bool] = True
    # What `run` scores beside the winner, and what `compare` sweeps.
    cheap_baseline: ClassVar[str]
    baselines: ClassVar[tuple[str, ...]]

    @abstractmethod
    def steps(self, params: P) -> int:
        """How many steps a trial takes unless it is pruned. Every step gives a whole model."""

    @abstractmethod
    def plan(self, step: Step[P, Any]) -> Sequence[Job]:
        """The step's fits, which run in parallel."""

    @abstractmethod
    def combine(self, step: Step[P, Any], results: Sequence[Any]) -> Outcome:
        """Make a model and its validation scores from the results of the planned fits."""

    @abstractmethod
    def predictor(self, params: P, problem: Any, state: State, partitions: Iterable[int]) -> Callable[[Any], Any]:
        """The function behind a `Model`, averaged over the models of the given partitions."""

    @abstractmethod
    def model_type(self) -> type["Model"]: ...

    @abstractmethod
    def requirements(self, params: P) -> Iterable[str]:
        """The distributions that prediction needs beyond NumPy and SciPy."""

    def packs_on_gpu(self, params: P) -> bool:
        """Whether a GPU trains hundreds of its fits at once, and so needs many trials in flight."""
        return False

    def samples_needed(self, params: P, problem: Any) -> int:
        """The length of the shortest recording that these settings can use."""
        return 1

    def defaults_for(self, problem: Any) -> Mapping[str, Value]:
        """Values that replace the preset's on this kind of data. The sweep file can still change them."""
        return {}

    def unused(self, problem: Any) -> Iterable[str]:
        """Settings that mean nothing on this kind of data."""
        return ()

    def remarks(self, params: P, problem: Any) -> Iterable[str]:
        """What `check` should say about these settings, such as a layer that would do nothing."""
        return ()

    def ablations(self, params: P, problem: Any) -> Iterable[Ablation]:
        return ()

    def trial_exhibits(self, steps: Sequence[Mapping[str, float]], metric: str) -> Iterable[Exhibit]:
        """Plots of one trial, from the metrics of its steps."""
        return ()

    def data_exhibits(
        self, params: P, problem: Any, sample: Callable[[], tuple[list[Block], Ints]]
    ) -> Iterable[Exhibit]:
        """What `compare` shows about the data. `sample` gives some training recordings and their labels."""
        return ()
