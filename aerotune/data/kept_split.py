"""A split for data that has grown: known groups stay where they were, and new ones go by a seeded hash."""

from collections.abc import Mapping

import numpy as np

from aerotune.data.rows import Population
from aerotune.data.spec import SplitSpec
from aerotune.data.splits import Partition, Split, given_rows, verify_split
from aerotune.data.text import spelling_key
from aerotune.hashing import derive_seed


def keep_split(
    population: Population, spec: SplitSpec, fresh: Split, by_group: Mapping[str, str], by_content: Mapping[str, str]
) -> Split:
    """The mappings give known rows' parts, as `Split.parts` names them. Groups that the user names are obeyed."""
    rotations = sorted({part for part in by_content.values() if part.startswith("rotation")})
    named = {part: given_rows(population, spec, part) for part in ("test", "validation")}
    test_share, validation_share = (
        share if isinstance(share, float) and not named[part].any() else 0
        for part, share in (("test", spec.test), ("validation", spec.validation))
    )
    members: dict[str, list[int]] = {}
    for row, group in enumerate(population.groups):
        members.setdefault(group, []).append(row)

    def part_of(group: str, rows: list[int]) -> str:
        key = spelling_key(group) if population.group_columns else population.hashes[rows[0]]
        if named["test"][rows].any():
            return "test"
        if named["validation"][rows].any() and not rotations:
            return "validation"
        known = {by_content.get(population.hashes[row], "") for row in rows} | {by_group.get(key, "")}
        # A group that any model has trained on must not become a test group.
        if known := known - {""}:
            return min(known, key=lambda part: (part == "test", part != "train", part))
        draw = derive_seed(spec.seed, "part", key) / 2**31
        if draw < test_share:
            return "test"
        if rotations:
            return rotations[derive_seed(spec.seed, "rotation", key) % len(rotations)]
        return "validation" if draw < test_share + validation_share else "train"

    parts = np.empty(len(population), object)
    for group, rows in members.items():
        parts[rows] = part_of(group, rows)
    held_out = [parts == name for name in rotations or ["validation"]]
    partitions = tuple(Partition(np.flatnonzero((parts != "test") & ~rows), np.flatnonzero(rows)) for rows in held_out)
    return verify_split(population, spec, Split(np.flatnonzero(parts == "test"), partitions, fresh.groups))
