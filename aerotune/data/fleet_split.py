"""The split of a fleet's cycles: by aircraft or engine, or else by time."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from aerotune.data.cycles import Cycles
from aerotune.data.dealing import groups_per_class
from aerotune.data.rows import Population
from aerotune.data.spec import SplitSpec
from aerotune.data.splits import Split, make_split
from aerotune.data.time_split import time_blocks
from aerotune.errors import InputError
from aerotune.hashing import digest


def _telling_hashes(hashes: list[str], groups: list[str]) -> list[str]:
    """Cycles can be equal by chance. They count as copies only where most of one group repeats one other group."""
    owners: defaultdict[str, set[str]] = defaultdict(set)
    for content, group in zip(hashes, groups, strict=True):
        owners[content].add(group)
    sizes, shared = Counter(groups), Counter(frozenset(own) for own in owners.values() if len(own) == 2)
    copied = {pair for pair, count in shared.items() if 2 * count > min(sizes[group] for group in pair)}
    return [
        content if len(owners[content]) == 1 or frozenset(owners[content]) in copied else digest(content, group)
        for content, group in zip(hashes, groups, strict=True)
    ]


def split_fleet(cycles: Cycles, group_columns: tuple[str, ...], spec: SplitSpec) -> tuple[Population, Split]:
    """`cycles` are in order of unit and then of time."""
    rows, groups = cycles.rows, [group or unit for group, unit in zip(cycles.groups, cycles.units, strict=True)]
    hashes = _telling_hashes(cycles.hashes, groups)
    if spec.by == "time":
        parts = np.full(len(cycles), "train", dtype=object)
        _, starts, counts = np.unique(cycles.units, return_index=True, return_counts=True)
        for start, count in zip(starts, counts, strict=True):
            # A cycle is a whole flight, so no gap is needed to keep samples apart.
            for part, block in time_blocks(rows, spec, count, gap_share=0).items():
                parts[start : start + count][block] = part
        rows = replace(rows, columns=rows.columns | {"split": parts.tolist()})
    plain = Population(rows, ("cycles",), np.zeros(len(cycles), int), groups, group_columns, hashes)
    labels = cycles.broke_limit.astype(int)
    if groups_per_class(np.unique(groups, return_inverse=True)[1], labels, 2).min() >= 3:
        # Where there are enough groups, every part gets some with abnormal cycles.
        stratified = replace(plain, classes=("normal", "abnormal"), labels=labels)
        try:
            return stratified, make_split(stratified, spec)
        except InputError:
            pass
    return plain, make_split(plain, spec)
