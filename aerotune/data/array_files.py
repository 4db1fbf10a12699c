"""NPY, NPZ and MAT files as named arrays. Nothing in them is ever unpickled."""

import fnmatch
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerotune.errors import InputError, listed

ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
MAX_UNPACKED_BYTES = 16 * 2**30
# A shorter array beside a signal is a note about it, such as its speed.
_MIN_SIGNAL_SIZE = 8
_MAX_CHANNELS = 1024

Arrays = dict[str, NDArray[Any]]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a missing or damaged file into a message that names the file."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Correct the path, or restore the file.")
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        cause = "it holds Python objects or is of another format" if pickled else str(error)
        raise InputError(
            f"{path} cannot be read as a {path.suffix} file: {cause}. Save it again, with plain numeric or text arrays."
        ) from None


def read_arrays(path: Path) -> Arrays:
    """Every array in the file. An NPY file's one array is named `x`, and is memory-mapped."""
    suffix = path.suffix.casefold()
    with reading(path):
        if suffix == ".npy":
            return {"x": np.lib.format.open_memmap(path, mode="r")}
        if suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                _limit_size(path, sum(member.file_size for member in archive.infolist()))
            with np.load(path, allow_pickle=False) as arrays:
                return {name: np.asarray(arrays[name]) for name in arrays.files}
        if suffix == ".mat":
            return _read_mat(path)
    raise InputError(f"{path}: '{path.suffix}' files are not read. Use one of {listed(ARRAY_SUFFIXES)}.")


def _limit_size(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {unpacked_bytes / 2**30:.0f} GB, over the limit of "
            f"{MAX_UNPACKED_BYTES // 2**30} GB. Save the recordings as NPY files with a manifest."
        )


def _read_mat(path: Path) -> Arrays:
    import h5py

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            sets = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
            _limit_size(path, sum(item.nbytes for item in sets.values()))
            # MATLAB writes version 7.3 column first.
            return {name: _from_matlab_hdf5(file, item).T for name, item in sets.items()}
    from scipy.io import loadmat, whosmat

    _limit_size(path, sum(8 * int(np.prod(shape, dtype=float)) for _, shape, _ in whosmat(path)))
    return dict(_flatten_matlab({name: value for name, value in loadmat(path).items() if name[:2] != "__"}))


def _from_matlab_hdf5(file: Any, item: Any) -> NDArray[Any]:
    values: NDArray[Any] = np.asarray(item[()])
    matlab_class = item.attrs.get("MATLAB_class", b"")
    if matlab_class == b"char":
        return np.array(["".join(map(chr, row)) for row in values.T])
    if matlab_class == b"cell":
        return np.array([" ".join(map(str, _from_matlab_hdf5(file, file[cell]).flat)) for cell in values.flat])
    return values


def _flatten_matlab(variables: dict[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Fields of a struct become `struct.field`, and a cell array of single values becomes an array."""
    for name, value in variables.items():
        if not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1:
            yield from _flatten_matlab({f"{name}.{field}": value[field].item() for field in value.dtype.names})
        elif value.dtype == object and all(np.size(cell) == 1 for cell in value.flat):
            yield name, np.array([np.asarray(cell).item() for cell in value.flat])
        else:
            yield name, value


def read_recording(path: Path, channels: Sequence[str], time_first: bool) -> NDArray[Any]:
    """One file's recording as [channels, length]. Time is the longer axis, unless `time_first` says so."""
    signals = {
        name: values
        for name, values in read_arrays(path).items()
        if values.dtype.kind in "fiuc" and (values.size >= _MIN_SIGNAL_SIZE or name == "x")
    }
    by_name = bool(channels) and not all(map(str.isdecimal, channels))
    if by_name:
        names = [_one_match(path, pattern, list(signals)) for pattern in channels]
    elif len(signals) == 1 or "x" in signals:
        names = ["x"] if "x" in signals else list(signals)
    elif signals:
        raise InputError(
            f"{path} holds several signals: {listed(signals)}. Pick them under data.channels, "
            "by name or by a pattern such as '*_DE_time'."
        )
    else:
        raise InputError(f"{path} holds no numeric signal. Check that it is the right file.")
    parts = [_channels_first(path, signals[name], time_first) for name in names]
    if len({part.shape[1] for part in parts}) > 1:
        raise InputError(f"{path}: {listed(names)} differ in length. Pick channels recorded together.")
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return values if by_name else pick_channels(values, channels, str(path))


def pick_channels(values: NDArray[Any], channels: Sequence[str], place: str) -> NDArray[Any]:
    """The channels of [channels, length] that `data.channels` numbers, from 0; all if it is empty."""
    for channel in channels:
        if not channel.isdecimal() or int(channel) >= len(values):
            raise InputError(
                f"{place} has no channel '{channel}'. Under data.channels, use numbers from 0 to {len(values) - 1}."
            )
    return values[[int(channel) for channel in channels]] if channels else values


def _one_match(path: Path, pattern: str, names: list[str]) -> str:
    matches = [name for name in names if fnmatch.fnmatchcase(name.casefold(), pattern.casefold())]
    if len(matches) != 1:
        raise InputError(
            f"{path}: '{pattern}' under data.channels must match one signal, but matches {len(matches)}. "
            f"The file holds: {listed(names)}."
        )
    return matches[0]


def _channels_first(path: Path, values: NDArray[Any], time_first: bool) -> NDArray[Any]:
    if values.ndim == 1:
        return values[None]
    if values.ndim == 2 and (time_first or min(values.shape) <= _MAX_CHANNELS):
        return values.T if time_first or values.shape[0] > values.shape[1] else values
    raise InputError(
        f"{path} is shaped {values.shape}, but one recording is (length,) or (channels, length), with at most "
        f"{_MAX_CHANNELS} channels. Save several recordings as an NPZ file with the array 'x'."
    )
