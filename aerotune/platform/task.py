"""A data set and its split, in the terms of the method contract."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aerotune.arrays import Ints, State
from aerotune.data.dataset import Dataset, open_recordings, require_classes, survey
from aerotune.data.recordings import BLOCK_BYTES, Block
from aerotune.data.spec import DataSpec, SplitSpec
from aerotune.data.splits import Partition, Split, make_split
from aerotune.data.time_split import cut_by_time
from aerotune.errors import InputError
from aerotune.hashing import digest
from aerotune.trainables.contract import Development, Problem
from aerotune.trainables.model import Model
from aerotune.trainables.recipes import Recipe

_SMALLEST_CHUNK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Chunk:
    """Some recordings that one job handles."""

    rows: Ints
    source: Recipe
    read: Callable[[], list[Block]]


@dataclass(frozen=True)
class Task:
    dataset: Dataset
    split: Split
    by_time: bool

    @cached_property
    def problem(self) -> Problem:
        return describe(self.dataset, self.split.development)

    @cached_property
    def split_fingerprint(self) -> str:
        return digest(self.split.test.tolist(), [part.validation.tolist() for part in self.split.partitions])

    @property
    def held_out(self) -> str:
        """What a test score is a score on."""
        if self.by_time:
            return "later stretches of the same units"
        columns = ", ".join(self.dataset.group_columns)
        return f"unseen units ({columns})" if columns else "unseen recordings"

    def require_length(self, needed: int) -> None:
        require_length(self.dataset, self.problem, needed)

    @cached_property
    def development_chunks(self) -> list[Chunk]:
        return self.chunks(self.split.development)

    def chunks(self, rows: Ints) -> list[Chunk]:
        """A few chunks for small data, and chunks of bounded size for large, whatever the machine."""
        sizes = 4 * self.problem.channels * self.dataset.lengths[rows]
        target = int(np.clip(sizes.sum() // 4 + 1, _SMALLEST_CHUNK_BYTES, BLOCK_BYTES))
        rate = self.problem.sample_rate

        def chunk(own: Ints) -> Chunk:
            return Chunk(
                own,
                Recipe(digest(self.dataset.content(own), rate)),
                lambda: list(self.dataset.blocks(own, rate)),
            )

        return [chunk(own) for own in np.split(rows, np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // target)) + 1)]

    def development(self, seed: int, metric: str) -> Development:
        rows, dataset = self.split.development, self.dataset
        partitions = tuple(
            Partition(np.searchsorted(rows, part.train), np.searchsorted(rows, part.validation))
            for part in self.split.partitions
        )
        ranges = tuple(signal_range(dataset, part.train) for part in self.split.partitions)
        # Renumbered, so that no trace of the test groups is left.
        groups = np.unique(self.split.groups[rows], return_inverse=True)[1]
        chunks = tuple(chunk.source for chunk in self.development_chunks)
        source = Recipe(digest(dataset.fingerprint, self.split_fingerprint, groups.tolist(), self.problem, seed))
        grouped = bool(dataset.group_columns)
        return Development(
            self.problem,
            dataset.labels[rows],
            groups,
            grouped,
            partitions,
            ranges,
            chunks,
            source,
            seed,
            metric,
        )

    def model(self, method: str, params: dict[str, Any], state: State) -> Model:
        rates = () if self.dataset.rates is None else tuple(np.unique(self.dataset.rates).tolist())
        partitions = tuple(range(len(self.split.partitions)))
        return Model(method, params, self.problem, self.dataset.spec.reading(), rates, partitions, state)


def open_task(data: DataSpec, split: SplitSpec) -> Task:
    recordings = open_recordings(data)
    dataset = survey(data, cut_by_time(recordings, data, split) if split.by == "time" else recordings)
    require_classes(dataset)
    return Task(dataset, make_split(dataset, split), split.by == "time")


def describe(dataset: Dataset, rows: Ints) -> Problem:
    """Recordings are brought down to the lowest of their sample rates, where all have content."""
    rate = None if dataset.rates is None else float(dataset.rates[rows].min())
    length = int(np.median(_lengths_at(dataset, rate)[rows]))
    spec, channels = dataset.spec, dataset.ranges.shape[2]
    return Problem(spec.kind, dataset.classes, dataset.normal_class(rows), channels, length, rate, spec.fault_orders)


def signal_range(dataset: Dataset, rows: Ints) -> tuple[tuple[float, ...], ...]:
    return tuple(dataset.ranges[rows, 0].min(axis=0).tolist()), tuple(dataset.ranges[rows, 1].max(axis=0).tolist())


def require_length(dataset: Dataset, problem: Problem, needed: int) -> None:
    lengths = _lengths_at(dataset, problem.sample_rate)
    if lengths.min() < needed:
        raise InputError(
            f"{dataset.recordings.place(int(lengths.argmin()))} has {lengths.min()} samples, shorter than a window "
            f"of {needed} ({np.sum(lengths < needed)} of {len(lengths)} recordings are). Remove such recordings, "
            f"or set a window of at most {lengths.min()} under params."
        )


def _lengths_at(dataset: Dataset, rate: float | None) -> Ints:
    if rate is None or dataset.rates is None:
        return dataset.lengths
    lengths: Ints = (dataset.lengths * (rate / dataset.rates)).astype(int)
    return lengths
