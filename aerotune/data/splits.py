"""The split into training, validation and test groups, made before anything is fitted."""

from dataclasses import dataclass

import numpy as np

from aerotune.arrays import Flags, Ints
from aerotune.data.dealing import deal, groups_per_class
from aerotune.data.rows import Population
from aerotune.data.spec import SplitSpec
from aerotune.data.text import parse_number, spelling_key
from aerotune.errors import InputError, listed, suggestion
from aerotune.hashing import digest

MIN_VALIDATION_PER_CLASS = 30
ROTATIONS = 3
_PART_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("validation", "valid", "val"), "validation"
)


@dataclass(frozen=True)
class Partition:
    train: Ints
    validation: Ints


@dataclass(frozen=True)
class Split:
    """Rows of a data set. With several partitions, validation rotates over all the groups outside test."""

    test: Ints
    partitions: tuple[Partition, ...]
    groups: Ints  # each row's group, numbered in a seeded order

    @property
    def development(self) -> Ints:
        """Every row that training or a choice may see."""
        return np.union1d(self.partitions[0].train, self.partitions[0].validation)

    def parts(self) -> list[str]:
        """Each row's part. Where validation rotates, a row outside test is named after the fold that it validates."""
        parts = np.full(len(self.groups), "train", dtype=object)
        parts[self.test] = "test"
        for number, partition in enumerate(self.partitions):
            parts[partition.validation] = "validation" if len(self.partitions) == 1 else f"rotation {number}"
        return list(parts)

    def within_development(self) -> tuple[Partition, ...]:
        """The partitions, with rows numbered among those outside test."""
        rows = self.development
        return tuple(
            Partition(np.searchsorted(rows, each.train), np.searchsorted(rows, each.validation))
            for each in self.partitions
        )


def make_split(population: Population, spec: SplitSpec) -> Split:
    groups = _seeded_numbers(population.groups, spec.seed)
    test, validation = given_rows(population, spec, "test"), given_rows(population, spec, "validation")
    if (both := test & validation).any():
        name = population.groups[both.argmax()]
        raise InputError(f"Group '{name}' is in both test and validation. Keep it in one, under split.")
    shares = [part if isinstance(part, float) else 0 for part in (spec.test, spec.validation)]
    if sum(shares) >= 1:
        raise InputError("split.test and split.validation leave nothing to train on. Make them add up to under 1.")
    test_share, validation_share = (0 if test.any() else shares[0]), shares[1]

    def dealt(free: Flags, part_shares: list[float]) -> Ints:
        parts = np.full(len(population), -1)
        parts[free] = deal(groups[free], population.labels[free], part_shares)
        return parts

    fewest = _require_groups(population, groups, ~test & ~validation, 1 + (not test.any()) + (not validation.any()))
    if not test.any():
        test = dealt(~validation, [1 - test_share, test_share]) == 1
        fewest = _require_groups(population, groups, ~test & ~validation, 1 + (not validation.any()))
    validations = [validation]
    if not validation.any():
        share = validation_share / (1 - test_share)
        validations = [dealt(~test, [1 - share, share]) == 1]
        counts = np.bincount(population.labels[validations[0]], minlength=len(population.classes))
        if counts.min() < MIN_VALIDATION_PER_CLASS:
            folds = dealt(~test, [1] * min(ROTATIONS, fewest))
            validations = [folds == fold for fold in range(folds.max() + 1)]

    partitions = (Partition(np.flatnonzero(~test & ~rows), np.flatnonzero(rows)) for rows in validations)
    return verify_split(population, spec, Split(np.flatnonzero(test), tuple(partitions), groups))


def verify_split(population: Population, spec: SplitSpec, split: Split) -> Split:
    for partition in split.partitions:
        parts = np.full(len(population), "test", dtype=object)
        parts[partition.train], parts[partition.validation] = "train", "validation"
        if not len(partition.validation) or not len(split.test):
            raise InputError(
                f"{population.rows.source} leaves no group for validation or for test. "
                "Add data, or start a sweep under a new name."
            )
        _require_groups(population, split.groups, parts == "train", 1)
        _refuse_leaks(population, parts.tolist(), spec)
    return split


def _seeded_numbers(names: list[str], seed: int) -> Ints:
    """Number the groups in an order that depends on their names alone, not on the order of the rows."""
    order = sorted(set(names), key=lambda name: (digest(seed, spelling_key(name)), name))
    number = {name: rank for rank, name in enumerate(order)}
    return np.array([number[name] for name in names])


def given_rows(population: Population, spec: SplitSpec, part: str) -> Flags:
    """The rows that the user put in `part`, by naming groups or with a `split` column."""
    in_column = np.zeros(len(population), bool)
    if "split" in population.rows.columns:
        values = population.rows.column("split", "the split")
        for value in dict.fromkeys(values):
            if spelling_key(value) not in _PART_NAMES:
                place = population.rows.place(values.index(value))
                raise InputError(f"{place}: 'split' is '{value}', but must be train, validation or test.")
        in_column = np.isin(values, [value for value in set(values) if _PART_NAMES[spelling_key(value)] == part])
    names = getattr(spec, part)
    if isinstance(names, float):
        return in_column
    if in_column.any():
        raise InputError(
            f"split.{part} names groups, but the 'split' column of {population.rows.source} already has "
            f"{part} rows. Remove one of the two."
        )
    return np.isin(population.groups, [_find_group(population, name, part) for name in names])


def _find_group(population: Population, name: str, part: str) -> str:
    def as_number(text: str) -> object:
        try:
            return parse_number(text)
        except ValueError:
            return text

    known = list(dict.fromkeys(population.groups))
    for key in (spelling_key, as_number):
        matches = [group for group in known if key(group) == key(name)]
        if len(matches) == 1:
            return matches[0]
    advice = suggestion(name, known) if population.group_columns else "Name the column of groups under data.group."
    raise InputError(f"split.{part} names '{name}', which is no group in {population.rows.source}. {advice}")


def _require_groups(population: Population, groups: Ints, rows: Flags, needed: int) -> int:
    """The fewest groups that any class has among `rows`, which must be at least `needed`."""
    counts = groups_per_class(groups[rows], population.labels[rows], len(population.classes))
    if counts.min() < needed:
        unit = f"groups by {listed(population.group_columns)}" if population.group_columns else "distinct recordings"
        outside = "" if rows.all() else " outside those held out"
        raise InputError(
            f"{population.rows.source} has too few groups to split: class '{population.classes[counts.argmin()]}' "
            f"has {counts.min()} {unit}{outside} and needs {needed}. Add data, hold out less, choose a finer "
            "data.group, or set `split: {by: time}` to test on later stretches of the same units."
        )
    return int(counts.min())


def _refuse_leaks(population: Population, parts: list[str], spec: SplitSpec) -> None:
    checks = [(population.hashes, "hold the same samples", "Remove one copy")]
    if spec.by == "group":
        checks.append((population.groups, "are of one group", "Keep each group in one part, or change data.group"))
    for keys, relation, remedy in checks:
        first: dict[str, int] = {}
        for row, key in enumerate(keys):
            other = first.setdefault(key, row)
            if parts[other] != parts[row]:
                raise InputError(
                    f"{population.rows.place(other)} ({parts[other]}) and {population.rows.place(row)} "
                    f"({parts[row]}) {relation}, so the score would not be for unseen data. {remedy}."
                )
