"""From a fleet's recorder files to its cycles. Files are read in parallel, and each is cached on its own."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from aerotune.data.columnar import Columnar
from aerotune.data.cycles import Cycles, groups_of, times_of
from aerotune.data.fleet_spec import FleetReading
from aerotune.data.flight_files import (
    FLIGHT_SUFFIXES,
    Flight,
    fact_columns,
    read_flights,
    signal_columns,
    table_flights,
)
from aerotune.data.readers import MANIFEST, files_under
from aerotune.data.rows import Rows
from aerotune.data.tables import has_column, is_manifest, read_table
from aerotune.data.text import column_key, spelling_key
from aerotune.errors import InputError
from aerotune.hashing import digest, source_digest
from aerotune.signals.flight_features import describe_flight, feature_names

Entry = dict[str, Any]  # one engine's flight, as JSON values
_FILES_PER_PASS = 256
_MAX_THREADS = 8


def _entries(flights: Iterable[Flight], reading: FleetReading) -> list[Entry]:
    entries = []
    for flight in flights:
        facts = {
            key: flight.middle(key)
            if key == column_key(reading.order or "")
            else flight.commonest(key, reading.no_readings(key))
            for key in fact_columns(reading)
            if key in flight.columns
        }
        for engine, described in describe_flight(flight, reading).items():
            entries.append({"flight": flight.name, "engine": engine, "facts": facts} | vars(described))
    return entries


def _listing(path: Path, reading: FleetReading) -> tuple[Path, list[str], dict[str, list[str]]]:
    """A folder, the files under it, and a manifest's facts about each."""
    if path.is_dir() and (path / MANIFEST).is_file():
        path /= MANIFEST
    if path.is_dir():
        names = [file.as_posix() for file in files_under(path, FLIGHT_SUFFIXES)]
        names.sort(key=lambda name: [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))])
        return path, names, {"folder": [name.rpartition("/")[0] for name in names]}
    if not path.exists():
        raise InputError(f"{path} does not exist. Correct the path; data.path is relative to the sweep file.")
    if not is_manifest(path) or has_column(path, signal_columns(reading)[0]):
        return path.parent, [path.name], {}
    table = read_table(path, "path")
    listed = Rows(path, table.columns["path"], table.columns, place=lambda row: f"{path}, line {table.lines[row]}")
    return path.parent, [name.replace("\\", "/") for name in listed.column("path", "a manifest")], table.columns


def _read_all(
    files: list[Path], reading: FleetReading, for_training: bool, cache: Path | None
) -> Iterator[list[Entry]]:
    settings = reading.model_dump_json(exclude={"path"}), for_training

    def stamp(file: Path) -> str:
        with suppress(OSError):
            state = file.stat()
            return digest(state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino, source_digest())
        return ""

    def read(file: Path) -> str:
        return json.dumps(_entries(read_flights(file, reading, for_training), reading))

    with closing(_open_cache(cache)) as store, ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as threads:
        for start in range(0, len(files), _FILES_PER_PASS):
            keys = {
                file: (digest(str(file.absolute()), settings), stamp(file))
                for file in files[start : start + _FILES_PER_PASS]
            }
            found = {}
            with suppress(sqlite3.Error):
                for file, key in keys.items():
                    if row := store.execute("SELECT entries FROM files WHERE key = ? AND stamp = ?", key).fetchone():
                        found[file] = row[0]
            new = [file for file in keys if file not in found]
            found |= zip(new, threads.map(read, new), strict=True)
            with suppress(sqlite3.Error), store:
                store.executemany("REPLACE INTO files VALUES (?, ?, ?)", [(*keys[file], found[file]) for file in new])
            yield from (json.loads(found[file]) for file in files[start : start + _FILES_PER_PASS])


def _open_cache(path: Path | None) -> sqlite3.Connection:
    """Only ever a short cut: a cache that cannot be used misses."""
    if path:
        with suppress(OSError, sqlite3.Error):
            path.parent.mkdir(parents=True, exist_ok=True)
            store = sqlite3.connect(path)
            store.executescript(
                "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS files (key TEXT PRIMARY KEY, stamp, entries)"
            )
            return store
    return sqlite3.connect(":memory:")


def cycles_of_files(
    path: Path, reading: FleetReading, for_training: bool, cache: Path | None, report: Callable[[int, int], None]
) -> Cycles:
    """`report` is told how many of how many files have been read."""
    folder, names, listed = _listing(path, reading)
    entries = []
    for number, found in enumerate(_read_all([folder / name for name in names], reading, for_training, cache)):
        facts = {key: values[number] for key, values in listed.items()}
        stem = facts.get(column_key(reading.id or "id")) or names[number]
        # A long table's flights have names of their own.
        whole = len({entry["flight"] for entry in found}) == 1 and bool(listed)
        for entry in found:
            parts = (stem if listed or not entry["flight"] else "", "" if whole else entry["flight"])
            entries.append(
                entry
                | {
                    "flight": "/".join(filter(None, parts)),
                    "facts": entry["facts"] | facts,
                    "file": folder / names[number],
                }
            )
        report(number + 1, len(names))
    return _assemble(path, entries, reading, for_training)


def cycles_of_table(table: Columnar, reading: FleetReading) -> Cycles:
    entries = [entry | {"file": table.path} for entry in _entries(table_flights(table, reading, False), reading)]
    return _assemble(table.path, entries, reading, for_training=False)


def _assemble(source: Path, entries: list[Entry], reading: FleetReading, for_training: bool) -> Cycles:
    if not entries:
        raise InputError(f"{source} holds no flights. Check the path.")

    def field(name: str) -> list[Any]:
        return [entry[name] for entry in entries]

    keys = dict.fromkeys(key for entry in entries for key in entry["facts"])
    columns = {key: [entry["facts"].get(key, "") for entry in entries] for key in keys}
    ids, files = ["/".join(filter(None, (entry["flight"], entry["engine"]))) for entry in entries], field("file")
    rows = Rows(source, ids, columns, place=lambda row: f"{files[row]} ({ids[row]})")
    groups = groups_of(rows, reading, for_training)
    # Without an order column, flights are in the order of their files' names, or of a table's rows.
    times = times_of(rows, reading, for_training) if reading.order else np.arange(len(entries), dtype=float)

    def unit(row: int) -> str:
        engine = entries[row]["engine"]
        serial = reading.column_of("serial", engine)
        if for_training and serial != "serial" and column_key(serial) not in columns:
            rows.column(serial, "data.engines")
        known = spelling_key(entries[row]["facts"].get(column_key(serial), ""))
        # One serial column cannot tell several engines apart.
        if known and (serial != "serial" or len(reading.engines) < 2):
            return known
        return f"{groups[row]}/{engine}" if groups[row] or not reading.group else ""

    seconds_out = np.array(field("seconds_out"))
    return Cycles(
        rows,
        feature_names(reading),
        np.array(field("features")),
        field("reason"),
        groups,
        [unit(row) for row in range(len(entries))],
        times,
        seconds_out > 0,
        np.array(field("depth")),
        seconds_out,
        field("content"),
    )
