"""Which rows a model has seen, through its own training or through the models that it started from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aerotune.arrays import Flags
from aerotune.data.rows import Population
from aerotune.data.text import spelling_key
from aerotune.platform.record import Record

PROVENANCE_FORMAT = 1
PROVENANCE_FILE = "provenance.json"
Provenance = dict[str, Any]


@dataclass(frozen=True)
class Ancestor:
    """The model that a sweep starts from."""

    params: dict[str, Any]
    seen: set[str]
    state: bytes | None = None  # weights that the first trial goes on training


def provenance_of(record: Record) -> Provenance:
    """All that a teammate needs to know where a model came from."""
    facts = {name: record.fact(name) for name in ("name", "file", "identity", "grouping", "inherited")}
    columns = ("id", "hash", "label", "group", "split")
    recordings = [dict(zip(columns, row, strict=True)) for row in record.recordings()]
    return {"format": PROVENANCE_FORMAT, **facts, **record.fact("provenance"), "recordings": recordings}


def seen_by(provenance: Provenance) -> set[str]:
    """Marks that a row is known by again: its content, whatever its file is called, and its unit's name."""
    grouping, seen = provenance["grouping"], set(provenance["inherited"])
    for row in provenance["recordings"]:
        if row["split"] != "test":
            seen.add(row["hash"])
            if grouping["by_time"]:
                seen.add(f"early part of {spelling_key(row['group'].partition('#')[0])}")
            elif grouping["columns"]:
                seen.add(f"unit {spelling_key(row['group'])}")
    return seen


def in_seen_groups(population: Population, by_time: bool, seen: set[str]) -> Flags:
    """The rows of every group that has a seen row or a seen name. Split by time, a seen early part does not count."""

    def is_seen(content: str, group: str) -> bool:
        key = spelling_key(group)
        named = bool(population.group_columns) and f"unit {key}" in seen
        return content in seen or named or (not by_time and f"early part of {key}" in seen)

    rows = np.array([*map(is_seen, population.hashes, population.groups)])
    return rows if by_time else np.isin(population.groups, np.array(population.groups)[rows])
