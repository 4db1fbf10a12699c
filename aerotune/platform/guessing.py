"""Guesses a sweep file's `data` section from the files themselves. Each guess comes with a comment."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aerotune.data import cells
from aerotune.data.array_files import ARRAY_SUFFIXES, read_arrays
from aerotune.data.flight_files import FLIGHT_SUFFIXES, TIME_COLUMNS
from aerotune.data.readers import MANIFEST, files_under, find_recordings
from aerotune.data.signal_files import candidate_signals, without_clocks
from aerotune.data.signal_tables import open_any_table
from aerotune.data.spec import Reading
from aerotune.data.tables import is_manifest, read_table
from aerotune.data.text import column_key, is_blank
from aerotune.errors import InputError, listed

Guesses = dict[str, tuple[Any, str]]  # each key's value and comment; a value of None is written commented out
_LAYOUTS = {"ucr": r".*_(train|test)\.tsv", "hit": r"data\d\.npy", "airbus": r"df(train|valid)\.h5"}
_LABELS = ("label", "class", "fault", "fault_type", "condition", "status", "state", "target", "y")
_UNITS = ("group", "aircraft", "tail", "acid", "engine", "esn", "serial", "bearing", "unit", "machine", "asset", "rig")
_ORDERS = ("cycle", "cycles", "date", "timestamp", "time", "flight", "departure")
_LONG_SIGNAL = 64


def _named(columns: Iterable[str], usual: tuple[str, ...]) -> str | None:
    present = list(columns)
    return next((key for name in usual for key in present if re.fullmatch(rf"{name}(_?(id|no|nr|number))?", key)), None)


def guess_recordings(path: Path) -> Guesses:
    guesses: Guesses = {}
    names = [file.name for file in path.iterdir()] if path.is_dir() else [path.name]
    for layout, pattern in _LAYOUTS.items():
        fitting = [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]
        if fitting and (
            layout != "hit" or read_arrays(path / fitting[0] if path.is_dir() else path)["x"].shape[1:2] == (8,)
        ):
            return {"layout": (layout, "the published layout that these file names belong to")}
    if (
        path.suffix.casefold() in ARRAY_SUFFIXES
        and (x := read_arrays(path).get("x")) is not None
        and x.ndim == 3
        and x.shape[2] < max(_LONG_SIGNAL, x.shape[1])
    ):
        guesses["kind"] = (
            "sequences",
            f"x is read as {x.shape[1]} steps of {x.shape[2]} features; `signals` would read channels of samples",
        )
    recordings = find_recordings(path, Reading(kind="sequences" if guesses else "signals"))
    columns = {key: values for key, values in recordings.columns.items() if not any(map(is_blank, set(values)))}
    repeated = [
        key
        for key, values in columns.items()
        if 1 < len(set(values)) < len(values) and key not in ("split", "sample_rate", "rpm")
    ]
    label = _named(recordings.columns, _LABELS) or min(repeated, key=lambda key: len(set(columns[key])), default=None)
    if label is None:
        raise InputError(
            f"{path} has no labels. Put each class in a folder of its own, or list the files in a table with "
            "the columns 'path' and 'label'."
        )
    guesses["label"] = label, f"the classes: {listed(sorted(set(recordings.columns[label])), 8)}"
    others = [key for key in repeated if key != label]
    group, choices = _named(others, _UNITS), f" (columns: {listed(others, 6)})" if others else ""
    guesses["group"] = (
        group,
        "test on units that training never saw"
        if group
        else f"name the engine or bearing column, or scores will be for unseen recordings only{choices}",
    )
    with suppress(InputError):
        first = recordings.source if recordings.source.is_dir() else recordings.source.parent
        signals = without_clocks(
            candidate_signals(first / (columns.get("path") or recordings.ids)[0].replace("\\", "/"))
        )
        if len(signals) > 1 and "kind" not in guesses:
            # Digits in a variable's name often differ from file to file.
            patterns = [re.sub(r"\d{2,}", "*", name) for name in signals]
            chosen = patterns[0] if patterns.count(patterns[0]) == 1 else signals[0]
            guesses["channels"] = [chosen], f"the first file holds: {listed(signals, 8)}"
    if "sample_rate" not in recordings.columns and "kind" not in guesses:
        guesses["sample_rate"] = None, "samples per second, so that the model can refuse recordings at other rates"
    return guesses


def _sample_columns(path: Path) -> tuple[dict[str, Any], bool]:
    """The start of each column, and whether the file names them."""
    if path.suffix.casefold() == ".mat":
        arrays = read_arrays(path).items()
        return {
            column_key(name).removesuffix(".data"): pa.array(values.ravel())
            for name, values in arrays
            if values.dtype.kind in "fiu" and values.size > 1
        }, True
    file, named = open_any_table(path)
    keys = list(filter(None, file.keys))
    table = next(file.batches(keys), None)
    if table is None:
        raise InputError(f"{path} has no rows. Check that it is the right file.")
    return {key: table[key] for key in keys}, named


def guess_fleet(path: Path) -> Guesses:
    listing = path / MANIFEST if (path / MANIFEST).is_file() else path
    facts, first = {}, path
    if listing.is_file() and is_manifest(listing):
        facts = read_table(listing, "path").columns
        first = listing.parent / facts["path"][0].replace("\\", "/")
    elif path.is_dir():
        files = files_under(path, FLIGHT_SUFFIXES)
        first, facts = path / files[0], {"folder": []} if len(files[0].parts) > 1 else {}
    columns, named = _sample_columns(first)
    numeric = {key: cells.numbers(values, str) for key, values in columns.items() if cells.all_numbers(values)}
    group = _named([*facts, *columns], (*_UNITS, "folder"))
    if (
        first == path
        and path.suffix.casefold() != ".mat"
        and not (_named(columns, ("flight",)) and _named(columns, TIME_COLUMNS))
    ):
        return _cycles(columns, numeric, named, group)
    varied = sorted(
        (key for key in numeric if key not in TIME_COLUMNS),
        key=lambda key: (not re.search("dp|pcot|egt|cht|duct", key), -len(np.unique(numeric[key]))),
    )
    if not varied:
        raise InputError(f"{first} has no column of numbers. Check that it is the right file.")
    guesses: Guesses = {"kind": ("flights", "")}
    guesses["parameter"] = (
        varied[0],
        f"a guess: the column that the indicator is built from. Others: {listed(varied[1:], 8)}",
    )
    guesses["group"] = group, "test on aircraft that training never saw"
    guesses["order"] = _named(facts, _ORDERS), "the column that puts flights in order; by default, their files' names"
    if first.suffix.casefold() != ".mat" and not _named(columns, TIME_COLUMNS):
        guesses["sample_rate"] = 1, "a guess: rows per second"
    guesses["preset"] = None, "b737-dp or b737-pcot bring conditions, bins and limits; or give your own"
    return guesses


def _cycles(columns: dict[str, Any], numeric: dict[str, Any], named: bool, group: str | None) -> Guesses:
    order, guesses = _named((key for key in columns if key != group), _ORDERS), dict[str, Any](kind=("cycles", ""))
    counters = [key for key, values in numeric.items() if np.mean(np.diff(values) == 1) > 0.8]
    order = order or next(iter(counters), None)
    if order is None:
        raise InputError(
            f"No column among {listed(columns)} looks like a cycle number or a date. Name one 'cycle' or 'date'."
        )
    if group is None and order in numeric:
        # A unit's column changes just where the counter starts again.
        restarts = np.diff(numeric[order]) < 0
        group = next(
            (
                key
                for key, values in columns.items()
                if restarts.any()
                and np.array_equal(np.diff(np.unique(cells.texts(values), return_inverse=True)[1]) != 0, restarts)
            ),
            None,
        )
    if not named:
        names = {group: "unit", order: "cycle"}
        guesses["columns"] = [names.get(key, f"c{at}") for at, key in enumerate(columns, 1)], "the file has no header"
        group, order = group and "unit", "cycle"
    guesses["group"] = group, "test on units that training never saw"
    guesses["order"] = order, "puts a unit's cycles in order; never an input"
    guesses["features"] = None, "by default, every other column of numbers"
    return guesses
