"""Recorder files as flights: one to a file, or many in a long table. Columns may run at different rates."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from aerotune.arrays import Floats, Ints
from aerotune.data import cells
from aerotune.data.array_files import read_arrays
from aerotune.data.columnar import POSITION, Columnar, open_columnar
from aerotune.data.fleet_spec import FleetReading
from aerotune.data.tables import TABLE_SUFFIXES
from aerotune.data.text import column_key, spelling_key
from aerotune.errors import InputError, listed, suggestion

FLIGHT_SUFFIXES = (*TABLE_SUFFIXES, ".mat")
_FLIGHT_COLUMNS, TIME_COLUMNS = ("flight", "flight_id"), ("time", "timestamp", "seconds")
# A step this much longer than both its neighbours is a gap in the recording, and is not counted as time flown.
_GAP = 1.5
# Outside these, a time column is in days or in milliseconds.
_SHORTEST_ROW, _LONGEST_ROW = 9e-4, 30


@dataclass(frozen=True)
class Flight:
    name: str  # empty where the file is one flight
    columns: dict[str, Any]  # Arrow arrays, keyed by `column_key`
    place: Callable[[int], str]
    # Either a table's rows last `seconds` each, or every column has a rate of its own.
    seconds: Floats | None
    rates: dict[str, float]

    def durations(self, key: str) -> Floats:
        return np.full(len(self.columns[key]), 1 / self.rates[key]) if self.seconds is None else self.seconds

    def held(self, values: NDArray[Any], key: str, clock: str, missing: object) -> NDArray[Any]:
        """Of `values`, one for each sample of the column `key`, the one that holds at each sample of `clock`."""
        picks = self._samples(key, clock)
        return values if picks is None else np.append(values, np.array([missing], values.dtype))[picks]

    def _samples(self, key: str, clock: str) -> Ints | None:
        """-1 where no sample holds. None if the two columns run in step."""
        count, column = len(self.columns[clock]), self.columns[key]
        if self.seconds is None:
            picks = (np.arange(count) * self.rates[key] / self.rates[clock] + 1e-9).astype(int)
            return np.where(picks < len(column), picks, -1)
        # A slower column fills every nth row. Its value holds that long, and a longer blank is a dropout.
        blank = cells.blanks(column)
        if not 3 <= count - np.count_nonzero(blank) < count:
            return None
        rows = np.arange(count)
        latest = np.maximum.accumulate(np.where(blank, -1, rows))
        return np.where(rows - latest < np.median(np.diff(rows[~blank])), latest, -1)

    def commonest(self, key: str, no_readings: tuple[str, ...]) -> str:
        """A fact such as a serial number, which dropouts can garble in a few samples."""
        counts = Counter(cells.texts(self.columns[key].filter(~cells.among(self.columns[key], ("", *no_readings)))))
        return next((text for text, _ in counts.most_common(1)), "")

    def middle(self, key: str) -> str:
        """A date or cycle number from the middle of the flight."""
        filled = self.columns[key].filter(~cells.blanks(self.columns[key]))
        return cells.texts(filled[len(filled) // 2 :][:1])[0] if len(filled) else ""


def signal_columns(reading: FleetReading) -> list[str]:
    """The columns that features are made from, the parameter's first."""
    names = [str(reading.parameter), *(test.column or name for name, test in reading.conditions.items())]
    return list(dict.fromkeys(reading.column_of(name, engine) for name in names for engine in reading.engines or [""]))


def fact_columns(reading: FleetReading) -> list[str]:
    """Columns that say whose flight it is and when. A manifest may hold them instead."""
    serials = [reading.column_of("serial", engine) for engine in reading.engines or [""]]
    return [column_key(name) for name in (*reading.group, reading.order, "split", *serials) if name]


def read_flights(path: Path, reading: FleetReading, for_training: bool) -> Iterator[Flight]:
    if path.suffix.casefold() == ".mat":
        return iter([_read_mat(path, reading)])
    if path.suffix.casefold() not in TABLE_SUFFIXES:
        raise InputError(f"{path}: '{path.suffix}' files are not read as flights. Use {listed(FLIGHT_SUFFIXES)}.")
    return table_flights(open_columnar(path, signal_columns(reading), reading.columns), reading, for_training)


def _no_rate(path: Path) -> InputError:
    return InputError(
        f"{path} does not say how fast it was recorded. Set data.sample_rate, or name a column under data.time."
    )


def _read_mat(path: Path, reading: FleetReading) -> Flight:
    """A variable is an array, or a struct with `data` and `Rate`, as in NASA's DASHlink files."""
    arrays = {column_key(name).removesuffix(".data"): values for name, values in read_arrays(path).items()}
    signals = [column_key(name) for name in signal_columns(reading)]
    for name in signal_columns(reading):
        if column_key(name) not in arrays:
            raise InputError(
                f"{path} has no variable '{name}'. {suggestion(name, (key for key in arrays if '.' not in key))}"
            )
    keys = [key for key in (*signals, *fact_columns(reading)) if key in arrays]
    for key in keys:
        if arrays[key].dtype.kind not in "fiubU" or arrays[key].size not in (0, *arrays[key].shape):
            raise InputError(
                f"{path}: '{key}' is not one series of numbers. Save each column as a variable of its own."
            )
    longest, rates = max(arrays[key].size for key in signals), {}
    for key in signals:
        if f"{key}.rate" in arrays:
            stated = arrays[f"{key}.rate"]
            rates[key] = float(stated.item()) if stated.size == 1 and stated.dtype.kind in "fiu" else 0
            if not 0 < rates[key] < np.inf:
                raise InputError(f"{path}: the Rate of '{key}' must be one number above 0.")
        elif reading.sample_rate:
            rates[key] = reading.sample_rate * max(1, arrays[key].size) / max(1, longest)
        else:
            raise _no_rate(path)
    columns = {key: pa.array(arrays[key].ravel().astype(arrays[key].dtype.newbyteorder("="))) for key in keys}
    return Flight("", columns, lambda sample: f"{path}, sample {sample}", None, rates)


def table_flights(file: Columnar, reading: FleetReading, for_training: bool) -> Iterator[Flight]:
    def present(given: str | None, usual: tuple[str, ...]) -> str | None:
        return column_key(given) if given else next((name for name in usual if name in file.keys), None)

    time = present(reading.time, () if reading.sample_rate else TIME_COLUMNS)
    if not time and not reading.sample_rate:
        raise _no_rate(file.path)
    # New data may be one flight, even where the training data was a long table.
    label = present(
        reading.flight if for_training else None, (column_key(reading.flight),) if reading.flight else _FLIGHT_COLUMNS
    )
    facts = [key for key in fact_columns(reading) if key in file.keys]
    wanted = [*signal_columns(reading), *facts, *filter(None, (time, label))]

    def flight(name: str, parts: list[pa.Table]) -> Flight:
        table = pa.concat_tables(parts)
        seconds: Floats = np.full(len(table), 1 / (reading.sample_rate or 1))
        if time:
            stamps = cells.times(table[time], lambda row: f"{file.place(table, row)}, '{time}'")
            order = np.argsort(stamps, kind="stable")[: np.isfinite(stamps).sum()]
            table, seconds = table.take(order), _durations(stamps[order])
            if not len(table) or not _SHORTEST_ROW <= np.median(seconds) <= _LONGEST_ROW:
                found = f"steps by {np.median(seconds):g}" if len(table) else "is empty"
                raise InputError(
                    f"{file.path}: the column '{time}' {found}, so it is not in seconds. "
                    "Convert it, or set data.sample_rate and no data.time."
                )
        columns = {key: table[key].combine_chunks() for key in table.column_names if key != POSITION}
        return Flight(name, columns, lambda row: file.place(table, row), seconds, {})

    if not label:
        parts = list(file.batches(wanted))
        if not parts:
            raise InputError(f"{file.path} has a header but no rows. Remove the file, or export it again.")
        yield flight("", parts)
        return
    # Flight numbers may start again for each aircraft.
    keys = [*(key for key in map(column_key, reading.group) if key in file.keys and key != label), label]
    # A first pass finds where each flight ends, so that only unfinished ones are held in memory.
    ends = {name: number for number, table in enumerate(file.batches(keys)) for name in _by_flight(table, keys)}
    held: defaultdict[str, list[pa.Table]] = defaultdict(list)
    for number, table in enumerate(file.batches(wanted)):
        for name, rows in _by_flight(table, keys).items():
            if name:
                held[name].append(table.take(rows))
                if ends[name] == number:
                    yield flight("/".join(cells.texts(held[name][0][key][:1])[0] for key in keys), held.pop(name))
            elif not (blank := cells.blanks(table[column_key(wanted[0])].take(rows))).all():
                place = file.place(table, int(rows[blank.argmin()]))
                raise InputError(
                    f"{place}: a reading has no {' or '.join(map(repr, keys))}. Fill it in, or remove the row."
                )


def _by_flight(table: pa.Table, keys: list[str]) -> dict[str, Ints]:
    """Each flight's rows, in order of appearance. Rows with a blank key are under ''."""
    rows = table.select(keys).append_column(POSITION, pa.array(np.arange(len(table))))
    grouped = rows.group_by(keys, use_threads=False).aggregate([(POSITION, "list")])
    found: dict[str, Ints] = {}
    for *values, picks in zip(*(cells.texts(grouped[key]) for key in keys), grouped[f"{POSITION}_list"], strict=True):
        name = "/".join(map(spelling_key, values)) if all(values) else ""
        found[name] = np.union1d(found[name], picks.values) if name in found else picks.values.to_numpy()
    return found


def _durations(stamps: Floats) -> Floats:
    """How long each row lasts. Rows that share a stamp share the time to the next."""
    distinct, counts = np.unique(stamps, return_counts=True)
    if len(distinct) < 2:
        return np.full(len(stamps), 1 / max(1, len(stamps)))
    # Stamps count seconds since 1970, where a float keeps microseconds and no more.
    steps = np.diff(distinct).round(6)
    if len(steps) > 1:
        padded = np.pad(steps, 1, mode="reflect")
        beside = np.maximum(padded[:-2], padded[2:])
        steps = np.where(steps > _GAP * beside, beside, steps)
    return np.repeat(np.append(steps, steps[-1]) / counts, counts)
