"""Cycles: a row of features for each engine and flight, whether read ready-made or made from recorder files."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from aerotune.arrays import Flags, Floats, Ints
from aerotune.data import cells
from aerotune.data.columnar import Columnar
from aerotune.data.fleet_spec import FleetReading
from aerotune.data.rows import Rows
from aerotune.data.text import column_key
from aerotune.errors import InputError, listed
from aerotune.hashing import array_digest


@dataclass(frozen=True)
class Cycles:
    rows: Rows
    names: tuple[str, ...]
    x: Floats  # [cycles, features]
    reasons: list[str]  # why a cycle cannot be scored, or ''
    groups: list[str]  # '' where unknown
    units: list[str]  # the engine whose history a cycle belongs to; '' where unknown
    times: Floats  # its place in that history; NaN where unknown
    broke_limit: Flags
    depth: Floats  # how far beyond the limit
    seconds_out: Floats
    hashes: list[str]

    def __len__(self) -> int:
        return len(self.x)

    @property
    def scored(self) -> Flags:
        return np.array([not reason for reason in self.reasons], bool)

    def take(self, picks: Ints) -> "Cycles":
        def picked(values: list[str]) -> list[str]:
            return [values[pick] for pick in picks.tolist()]

        columns = {name: picked(values) for name, values in self.rows.columns.items()}
        rows = Rows(self.rows.source, picked(self.rows.ids), columns, place=lambda row: self.rows.place(picks[row]))
        arrays = {name: getattr(self, name)[picks] for name in ("x", "times", "broke_limit", "depth", "seconds_out")}
        lists = {name: picked(getattr(self, name)) for name in ("reasons", "groups", "units", "hashes")}
        return replace(self, rows=rows, **arrays, **lists)  # type: ignore[arg-type]


def groups_of(rows: Rows, reading: FleetReading, required: bool) -> list[str]:
    if reading.group and (required or all(column_key(name) in rows.columns for name in reading.group)):
        return rows.joined(reading.group, "data.group")
    return [""] * len(rows)


def times_of(rows: Rows, reading: FleetReading, required: bool) -> Floats:
    if reading.order and (required or column_key(reading.order) in rows.columns):
        written = pa.array(rows.column(reading.order, "data.order"), pa.string())
        return cells.times(written, lambda row: f"{rows.place(row)}, '{reading.order}'")
    return np.full(len(rows), np.nan)


def expected_columns(reading: FleetReading) -> list[str]:
    return [name for name in (reading.order, *reading.features, *reading.group) if name]


def read_cycles(file: Columnar, reading: FleetReading, for_training: bool) -> Cycles:
    """New data may lack the group and order columns. Its cycles then get an indicator, but no trend."""
    facts = [column_key(name) for name in (*reading.group, reading.order, reading.id or "id", "split") if name]
    for name in reading.features:
        if column_key(name) in facts:
            raise InputError(
                f"data.features lists '{name}', which orders or groups the cycles and is never an input. Remove it."
            )
    limited = [str(limit.column) for limit in reading.limits]
    wanted = [*(reading.features or filter(None, file.keys)), *limited, *(key for key in facts if key in file.keys)]
    batches = list(file.batches(wanted))
    table = pa.concat_tables(batches) if batches else None
    if table is not None:
        table = table.filter(~np.logical_and.reduce([cells.blanks(table[column_key(name)]) for name in wanted]))
    if not table:
        raise InputError(f"{file.path} has no rows. Add one for each cycle.")

    def place(key: str, row: int) -> str:
        return f"{file.place(table, row)}, '{key}'"

    def numbers(key: str) -> Floats:
        return cells.numbers(table[key], partial(place, key), reading.no_readings(key))

    names = tuple(dict.fromkeys(map(column_key, reading.features))) or tuple(
        key
        for key in file.keys
        if key and key not in (*facts, "label") and cells.mostly_numbers(table[key], partial(place, key))
    )
    if not names:
        raise InputError(f"{file.path} has no column of numbers besides {listed(facts)}. Add the features.")
    x = np.stack([numbers(key) for key in names], axis=1)
    reasons = [""] * len(x)
    for row in np.flatnonzero(np.isnan(x).any(axis=1)):
        reasons[row] = f"no reading of {listed((names[at] for at in np.flatnonzero(np.isnan(x[row]))), 4)}"
    broke, depth = np.zeros(len(x), bool), np.zeros(len(x))
    for limit in reading.limits:
        values = numbers(column_key(str(limit.column)))
        broke |= np.isfinite(values) & ~limit.within_bounds(values)
        # As a share of the limit, so that columns in different units compare.
        depth = np.fmax(depth, limit.excess(values) / (max(abs(limit.low or 0), abs(limit.high or 0)) or 1))

    columns = {key: cells.texts(table[key]) for key in facts if key in file.keys}
    rows = Rows(file.path, [str(row) for row in range(len(x))], columns, place=partial(file.place, table))
    groups, times = groups_of(rows, reading, for_training), times_of(rows, reading, for_training)
    if (reading.id and for_training) or column_key(reading.id or "id") in columns:
        rows = replace(rows, ids=rows.column(reading.id or "id", "data.id"))
    elif all(groups) and np.isfinite(times).all():
        rows = replace(
            rows,
            ids=[
                f"{group}/{time}" for group, time in zip(groups, columns[column_key(str(reading.order))], strict=True)
            ],
        )
    hashes = [array_digest(row) for row in np.column_stack([x[:, np.argsort(names)], times]).copy(order="C")]
    units = groups if reading.group else ["all"] * len(x)
    return Cycles(rows, names, x, reasons, groups, units, times, broke, depth, broke.astype(float), hashes)
