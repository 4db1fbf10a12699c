"""One file as one recording, in any of the formats that test rigs write."""

import fnmatch
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerotune.data.array_files import ARRAY_SUFFIXES, Arrays, read_arrays, reading
from aerotune.data.tables import TABLE_SUFFIXES
from aerotune.data.text import column_key
from aerotune.errors import InputError, listed

SIGNAL_SUFFIXES = (*ARRAY_SUFFIXES, ".wav", ".tdms", *TABLE_SUFFIXES)
# A shorter array beside a signal is a note about it, such as its speed.
_MIN_SIGNAL_SIZE = 8
_MAX_CHANNELS = 1024
_CLOCK = re.compile(r"(t|time|timestamp|seconds|sample|index)(_?[\[(].*|_m?s)?")


def _named_arrays(path: Path) -> Arrays:
    suffix = path.suffix.casefold()
    if suffix in ARRAY_SUFFIXES:
        return read_arrays(path)
    if suffix in TABLE_SUFFIXES:
        from aerotune.data.signal_tables import read_signal_table

        return read_signal_table(path)
    with reading(path):
        if suffix == ".wav":
            from scipy.io import wavfile

            samples = wavfile.read(path)[1]
            if samples.dtype.kind == "f":
                return {"x": samples}
            # Full scale is 1 at every bit depth. Eight-bit samples are unsigned.
            full_scale = np.float32(2.0 ** (8 * samples.itemsize - 1))
            return {"x": samples / full_scale - (samples.dtype.kind == "u")}
        if suffix == ".tdms":
            from nptdms import TdmsFile

            return {
                f"{group.name}/{channel.name}": channel[:]
                for group in TdmsFile.read(path).groups()
                for channel in group.channels()
            }
    raise InputError(f"{path}: '{path.suffix}' files are not read. Use one of {listed(SIGNAL_SUFFIXES, 20)}.")


def stated_rate(path: Path) -> float | None:
    """The sample rate in a WAV or TDMS file's own header."""
    if (suffix := path.suffix.casefold()) not in (".wav", ".tdms"):
        return None
    with reading(path):
        if suffix == ".wav":
            from scipy.io import wavfile

            return float(wavfile.read(path)[0])
        from nptdms import TdmsFile

        steps = {
            channel.properties.get("wf_increment")
            for group in TdmsFile.read_metadata(path).groups()
            for channel in group.channels()
        } - {None}
        return float(f"{1 / steps.pop():.9g}") if len(steps) == 1 else None


def candidate_signals(path: Path) -> Arrays:
    arrays = _named_arrays(path).items()
    return {
        name: values
        for name, values in arrays
        if values.dtype.kind in "fiuc" and (values.size >= _MIN_SIGNAL_SIZE or name == "x")
    }


def without_clocks(signals: Arrays) -> list[str]:
    return [name for name in signals if not _CLOCK.fullmatch(column_key(name.rpartition("/")[2]))]


def read_recording(path: Path, channels: Sequence[str], time_first: bool) -> NDArray[Any]:
    """One file's recording as [channels, length]. Time is the longer axis, unless `time_first` says so."""
    signals, by_name = candidate_signals(path), bool(channels) and not all(map(str.isdecimal, channels))
    if by_name:
        names = [_one_match(path, pattern, list(signals)) for pattern in channels]
    else:
        # In a file of arrays, `x` is the signal by convention. In a table, it is one axis among others.
        names = (
            ["x"]
            if "x" in signals and not {"y", "z"} <= signals.keys() and path.suffix.casefold() not in TABLE_SUFFIXES
            else without_clocks(signals)
        )
        if not names:
            raise InputError(f"{path} holds no numeric signal. Check that it is the right file.")
        if len(names) > 1 and not channels and not time_first:
            raise InputError(
                f"{path} holds several signals: {listed(names)}. "
                "Pick them under data.channels, by name or by a pattern such as '*_DE_time'."
            )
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
    exact = [name for name in names if column_key(pattern) in (column_key(name), column_key(name.rpartition("/")[2]))]
    matches = exact or [name for name in names if fnmatch.fnmatchcase(column_key(name), column_key(pattern))]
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
