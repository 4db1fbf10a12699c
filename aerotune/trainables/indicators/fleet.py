"""A fleet's cycles, in the terms of the method contract."""

from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from aerotune.arrays import Flags, Floats, Ints
from aerotune.data.splits import Partition
from aerotune.trainables.recipes import Recipe


@dataclass(frozen=True)
class FleetProblem:
    """What a model must know about its input and output. It is stored with the model."""

    kind: str
    features: tuple[str, ...]
    limited: bool  # whether limits say which cycles are abnormal
    two_sided: bool

    length: ClassVar[int] = 1


@dataclass(frozen=True)
class History:
    """What is known of each cycle apart from its features. No network ever sees it."""

    units: Ints
    ages: Floats  # the cycle's place in its unit's history, from 0 to 1
    broke_limit: Flags
    severity: Floats

    def take(self, rows: Ints) -> "History":
        return History(*(getattr(self, field.name)[rows] for field in fields(self)))

    def by_unit(self, values: Floats) -> list[Floats]:
        """Each unit's values, oldest first."""
        order = np.lexsort((self.ages, self.units))
        return np.split(values[order], np.flatnonzero(np.diff(self.units[order])) + 1)


@dataclass(frozen=True)
class FleetDevelopment:
    """The cycles outside test, numbered from 0. Training and choices see nothing else."""

    problem: FleetProblem
    x: Floats
    history: History
    partitions: tuple[Partition, ...]
    source: Recipe  # this object, for jobs that need it
    seed: int
    metric: str
