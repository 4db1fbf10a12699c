"""Finds the recordings that a path holds: a manifest, a folder, or one file of arrays."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerotune.data import layouts
from aerotune.data.array_files import ARRAY_SUFFIXES, Arrays, read_arrays
from aerotune.data.recordings import Recordings
from aerotune.data.signal_files import SIGNAL_SUFFIXES, pick_channels, read_recording, stated_rate
from aerotune.data.spec import Reading
from aerotune.data.tables import TABLE_SUFFIXES, has_column, is_manifest, read_table
from aerotune.data.text import column_key, spelling_key
from aerotune.errors import InputError, listed

# In a folder, a table of this name says which files to read.
MANIFEST = "manifest.csv"


def find_recordings(path: Path, reading: Reading) -> Recordings:
    if not path.exists():
        raise InputError(f"{path} does not exist. Correct the path; data.path is relative to the sweep file.")
    suffix = path.suffix.casefold()
    if reading.layout:
        found = _with_channels(layouts.READERS[reading.layout](path), reading)
    elif path.is_dir():
        found = (
            _from_manifest(path / MANIFEST, reading) if is_manifest(path / MANIFEST) else _from_folder(path, reading)
        )
    elif suffix in TABLE_SUFFIXES and (has_column(path, "path") or has_column(path, "label")):
        found = _from_manifest(path, reading)
    elif suffix in ARRAY_SUFFIXES:
        found = _from_array_file(path, reading)
    elif suffix in SIGNAL_SUFFIXES:
        found = _one_per_file(path, path.parent, [path.name], reading)
    else:
        raise InputError(
            f"{path}: '{path.suffix}' files are not read. Give a folder, or one of {listed(SIGNAL_SUFFIXES, 20)}."
        )
    id_column = column_key(reading.id or "id")
    return replace(found, ids=found.column(id_column, "data.id")) if id_column in found.columns else found


def join_table(recordings: Recordings, path: Path, id_column: str) -> Recordings:
    """Add the columns of the table at `path`, whose `id_column` holds the recordings' ids."""
    table = read_table(path, id_column)
    rows: dict[str, int] = {}
    for row, name in enumerate(table.columns[column_key(id_column)]):
        if rows.setdefault(spelling_key(name.replace("\\", "/")), row) != row:
            raise InputError(f"{path}, line {table.lines[row]}: '{name}' is listed twice. Keep one row.")
    missing = [name for name in recordings.ids if spelling_key(name) not in rows]
    if missing:
        raise InputError(f"{path} has no row whose '{id_column}' is {listed(missing, 5)}. Add one for each.")
    order = [rows[spelling_key(name)] for name in recordings.ids]
    joined = {name: [values[row] for row in order] for name, values in table.columns.items()}
    return replace(recordings, columns=recordings.columns | joined)


def _one_per_file(source: Path, folder: Path, names: list[str], reading: Reading) -> Recordings:
    def read(index: int) -> NDArray[Any]:
        return read_recording(folder / names[index], reading.channels, time_first=reading.kind == "sequences")

    rates = [stated_rate(folder / name) for name in names]
    columns = {"sample_rate": [f"{rate:.9g}" if rate else "" for rate in rates]} if all(rates) else {}
    return Recordings(source, names, columns, read, place=lambda index: str(folder / names[index]))


def _from_manifest(path: Path, reading: Reading) -> Recordings:
    table = read_table(path, "path")
    names = [name.replace("\\", "/") for name in table.columns["path"]]

    def place(index: int) -> str:
        return f"{path}, line {table.lines[index]}" + (f" ({names[index]})" if names[index] else "")

    files = _one_per_file(path, path.parent, names, reading)
    found = replace(files, columns=files.columns | table.columns, place=place)
    found.column("path", "a manifest")
    return found


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Paths relative to `folder`, without hidden files."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix.casefold() in suffixes)
    files = sorted(file for file in found if not any(part.startswith(".") for part in file.parts))
    if not files:
        raise InputError(f"{folder} holds no {listed(suffixes)} files. Check the path.")
    return files


def _from_folder(folder: Path, reading: Reading) -> Recordings:
    """Every recording below `folder`. Each takes its label from the subfolder that it is in."""
    files = files_under(folder, SIGNAL_SUFFIXES)
    # Beside other recordings, notes and tables of labels are no recordings.
    files = [file for file in files if file.suffix.casefold() != ".txt"] or files
    nested = any(len(file.parts) > 1 for file in files)
    files = [
        file
        for file in files
        if file.suffix.casefold() not in TABLE_SUFFIXES
        or len(file.parts) > 1
        or not (nested or has_column(folder / file, "label"))
    ] or files
    labels = [file.parts[0] if len(file.parts) > 1 else "" for file in files]
    recordings = _one_per_file(folder, folder, [file.as_posix() for file in files], reading)
    return replace(recordings, columns=recordings.columns | ({"label": labels} if any(labels) else {}))


def _from_array_file(path: Path, reading: Reading) -> Recordings:
    """A file whose `x` stacks recordings, or else a file that is one recording."""
    arrays = {column_key(name): values for name, values in read_arrays(path).items()}
    x = arrays.pop("x", np.empty(0))
    # A bare two-dimensional array is one recording with channels. Beside other arrays, it is a stack.
    named_stack = reading.kind == "signals" and path.suffix.casefold() != ".npy" and 1 not in x.shape[1:]
    if x.ndim < (2 if named_stack else 3):
        return _one_per_file(path, path.parent, [path.name], reading)
    if x.ndim > 3 or not x.size:
        expected = "(n, steps, features)" if reading.kind == "sequences" else "(n, length) or (n, channels, length)"
        raise InputError(f"{path}: 'x' is shaped {x.shape}, but {reading.kind} are {expected}.")
    stack = x.transpose(0, 2, 1) if reading.kind == "sequences" else x.reshape(len(x), -1, x.shape[-1])
    ids = [str(index) for index in range(len(x))]
    found = Recordings(path, ids, _columns(arrays, len(x)), stack.__getitem__, place=lambda row: f"{path}, x[{row}]")
    return _with_channels(found, reading)


def _columns(arrays: Arrays, count: int) -> dict[str, list[str]]:
    """The arrays that give a value per recording, or one for all, as text."""

    def text(value: object) -> str:
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)

    return {
        name: [text(value) for value in np.broadcast_to(values.ravel(), count).tolist()]
        for name, values in arrays.items()
        if values.size in (1, count)
    }


def _with_channels(found: Recordings, reading: Reading) -> Recordings:
    return replace(found, read=lambda index: pick_channels(found.read(index), reading.channels, "it"))
