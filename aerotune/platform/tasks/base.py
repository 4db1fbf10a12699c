"""What the platform needs from a data set and its split."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from aerotune.arrays import Floats, Ints, State
from aerotune.data.recordings import Block
from aerotune.data.rows import Population
from aerotune.data.splits import Split
from aerotune.hashing import digest
from aerotune.trainables.exhibits import Exhibit
from aerotune.trainables.model import Model

if TYPE_CHECKING:
    from aerotune.cluster.client import PoolClient

Part = Literal["validation", "test"]
PARTS: tuple[Part, ...] = ("validation", "test")


@dataclass(frozen=True)
class Scored:
    rows: Ints
    outputs: Floats  # [rows, classes] of probabilities, or [rows, 2]: the health indicator and its trend
    windows: "Scored | None" = None


@dataclass(frozen=True)
class Task(ABC):
    population: Population
    split: Split
    by_time: bool

    # The scores that get intervals, all between 0 and 1.
    interval_metrics: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def problem(self) -> Any: ...

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Changes with any row's content, label or group."""

    @abstractmethod
    def development(self, seed: int, metric: str) -> Any:
        """All that training and choices may see."""

    @abstractmethod
    def model(self, method: str, params: dict[str, Any], state: State) -> Model: ...

    @abstractmethod
    def predict(self, pool: "PoolClient", model: Model, part: Part) -> Scored:
        """On validation, each row is predicted by the partition that never trained on it."""

    @abstractmethod
    def outputs(self, model: Model, rows: Ints) -> Floats:
        """Any model's outputs for these rows, read as it reads them and arranged as `Scored` has them."""

    @abstractmethod
    def truth(self, rows: Ints) -> dict[str, Any]:
        """What outputs for these rows are scored against."""

    @abstractmethod
    def trivial(self, part: Part) -> Scored:
        """The answers of a model that never looks at its input."""

    @abstractmethod
    def scores(self, scored: Scored) -> dict[str, float]: ...

    @abstractmethod
    def score(self, metric: str, rows: Ints, outputs: Floats) -> float: ...

    @abstractmethod
    def describe(self) -> dict[str, Any]: ...

    @abstractmethod
    def remarks(self) -> Iterator[str]:
        """What the user should know about this data before trusting a score on it."""

    def exhibits(self, scored: Scored) -> Iterable[Exhibit]:
        """Plots and tables of a model's outputs."""
        return ()

    def sample(self) -> tuple[list[Block], Ints]:
        """Some training recordings, and their labels."""
        return [], np.empty(0, int)

    def provide(self, pool: "PoolClient") -> None:  # noqa: B027
        """Give the pool the sources that `development` names, apart from itself."""

    def require_length(self, needed: int) -> None:  # noqa: B027
        """Refuse data with a recording shorter than this."""

    def group_metric(self, metric: str) -> str:
        """The score that can stand for `metric` within one group."""
        return metric

    def identity(self) -> Mapping[str, Any]:
        return {"data": self.fingerprint, "split": self.split_fingerprint}

    def rows_of(self, part: Part) -> Ints:
        return (
            self.split.test if part == "test" else np.concatenate([each.validation for each in self.split.partitions])
        )

    @cached_property
    def split_fingerprint(self) -> str:
        return digest(self.split.test.tolist(), [part.validation.tolist() for part in self.split.partitions])

    @property
    def partitions(self) -> tuple[int, ...]:
        return tuple(range(len(self.split.partitions)))

    @property
    def held_out(self) -> str:
        """What a test score is a score on."""
        if self.by_time:
            return "later stretches of the same units"
        columns = ", ".join(self.population.group_columns)
        return f"unseen units ({columns})" if columns else "unseen recordings"
