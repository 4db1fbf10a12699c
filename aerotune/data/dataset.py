"""A labelled data set, read once from end to end so that bad input is refused before any training."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from aerotune.arrays import Floats, Ints
from aerotune.data.readers import find_recordings, join_table
from aerotune.data.recordings import Block, Recordings, blocks_of, resample
from aerotune.data.rows import Population
from aerotune.data.spec import DataSpec
from aerotune.data.text import column_key, spelling_key, unify_spellings
from aerotune.errors import InputError, listed, suggestion
from aerotune.hashing import array_digest, digest

# Rates this close are one rate, written with more or fewer digits.
RATE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Dataset(Population):
    rows: Recordings
    spec: DataSpec
    rates: Floats | None  # samples per second
    rpm: Floats | None  # read only where `fault_orders` needs it
    lengths: Ints
    ranges: Floats  # [recordings, 2, channels]: each channel's lowest and highest sample
    hashes: list[str]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any recording's samples, label, group or speed."""
        return digest(self.content(np.arange(len(self))), self.classes, self.labels.tolist(), self.groups)

    def content(self, rows: Ints) -> str:
        """A digest of all that the rows' features depend on."""
        numbers = [None if values is None else values[rows].tolist() for values in (self.rates, self.rpm)]
        return digest([self.hashes[row] for row in rows], numbers)

    def normal_class(self, rows: Ints) -> int:
        """The healthy class: the one that `data.normal` names, or the commonest among `rows`."""
        if self.spec.normal is None or self.classes == ("",):
            return int(np.bincount(self.labels[rows]).argmax())
        keys = [spelling_key(name) for name in self.classes]
        if spelling_key(self.spec.normal) not in keys:
            raise InputError(
                f"data.normal is '{self.spec.normal}', which is no class in {self.rows.source}. "
                + suggestion(self.spec.normal, self.classes)
            )
        return keys.index(spelling_key(self.spec.normal))

    def lengths_at(self, rate: float | None) -> Ints:
        if rate is None or self.rates is None:
            return self.lengths
        lengths: Ints = (
            self.lengths * np.where(np.abs(self.rates / rate - 1) > RATE_TOLERANCE, rate / self.rates, 1)
        ).astype(int)
        return lengths

    def signal_range(self, rows: Ints) -> tuple[tuple[float, ...], ...]:
        return tuple(self.ranges[rows, 0].min(axis=0).tolist()), tuple(self.ranges[rows, 1].max(axis=0).tolist())

    def blocks(self, rows: Ints, rate: float | None) -> Iterator[Block]:
        return blocks_of(at_rate(self.rows.load(row), row, self.rates, self.rpm, rate) for row in rows)


def at_rate(
    values: Floats, row: int, rates: Floats | None, rpm: Floats | None, rate: float | None
) -> tuple[Floats, float]:
    """A recording brought to the model's sample rate, and its shaft's turns per sample."""
    if rate is not None and rates is not None and abs(rates[row] / rate - 1) > RATE_TOLERANCE:
        values = resample(values, rates[row], rate)
    return values, np.nan if rpm is None or rate is None else rpm[row] / 60 / rate


def open_recordings(spec: DataSpec) -> Recordings:
    recordings = find_recordings(Path(spec.path), spec)
    if spec.labels:
        return join_table(recordings, Path(spec.labels), spec.id or "id")
    if spec.id and column_key(spec.id) not in recordings.columns:
        recordings.column(spec.id, "data.id")
    return recordings


def survey(spec: DataSpec, recordings: Recordings, labelled: bool = True) -> Dataset:
    names = unify_spellings(recordings.column(spec.label, "data.label")) if labelled else [""] * len(recordings)
    classes = tuple(sorted(set(names), key=spelling_key))
    position = {name: label for label, name in enumerate(classes)}
    group_columns = spec.group or recordings.group
    groups = recordings.joined(group_columns, "data.group")
    rates = recordings.numbers(spec.sample_rate, "sample_rate") if spec.kind == "signals" else None
    rpm = recordings.numbers(spec.rpm, "rpm") if spec.fault_orders else None
    if spec.fault_orders and (rates is None or rpm is None):
        raise InputError("data.fault_orders needs signals with data.rpm and data.sample_rate, as numbers or columns.")

    shapes, ranges, hashes = [], [], []
    for row in range(len(recordings)):
        values = recordings.load(row)
        shapes.append(values.shape)
        ranges.append((values.min(axis=1), values.max(axis=1)))
        hashes.append(array_digest(values))
    channels = Counter(shape[0] for shape in shapes).most_common(1)[0][0]
    for row, shape in enumerate(shapes):
        if shape[0] != channels:
            raise InputError(
                f"{recordings.place(row)} has {shape[0]} channels, but most recordings have {channels}. "
                "Pick the same ones in each with data.channels."
            )

    if not group_columns:
        # Copies of one recording are one group, so they cannot land on both sides of a split.
        first_copy: dict[str, str] = {}
        groups = [first_copy.setdefault(content, name) for content, name in zip(hashes, recordings.ids, strict=True)]
    labels, lengths = np.array([position[name] for name in names]), np.array([shape[1] for shape in shapes])
    return Dataset(
        recordings, classes, labels, groups, group_columns, hashes, spec, rates, rpm, lengths, np.array(ranges)
    )


def require_classes(dataset: Dataset) -> None:
    if len(dataset.classes) < 2:
        raise InputError(
            f"{dataset.rows.source} has only one class, '{listed(dataset.classes)}', in '{dataset.spec.label}'. "
            "A classifier needs two or more: add recordings, or name another column under data.label."
        )
