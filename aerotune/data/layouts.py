"""Readers for published data sets' own layouts. None loads more than one recording's samples at a time."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aerotune.data.array_files import read_arrays, reading
from aerotune.data.recordings import Recordings
from aerotune.data.tables import MAX_TABLE_BYTES, read_table
from aerotune.data.text import parse_number, read_text, spelling_key
from aerotune.errors import InputError

_HIT_SIGNAL_ROWS, _HIT_SPEED_ROW, _HIT_LABEL_ROW = 6, 6, 7
_HIT_SEGMENTS_PER_ACQUISITION = 18
_HIT_LABELS = {0.0: "healthy", 1.0: "inner", 2.0: "outer"}


def _files(path: Path, pattern: str, expected: str) -> list[Path]:
    """`path` itself, or the files in that folder whose names match."""
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if re.fullmatch(pattern, file.name, re.IGNORECASE))
    if not files:
        raise InputError(f"{path} holds no {expected}. Check data.path and data.layout.")
    return files


def read_ucr(path: Path) -> Recordings:
    """The UCR archive's text files: a series a line, label first. A folder's TRAIN and TEST are its split."""
    files = _files(path, r"[^.].*_(train|test)\.(tsv|txt|csv)", "files such as Name_TRAIN.tsv")
    rows = [
        (file, number, line)
        for file in files
        for number, line in enumerate(read_text(file, 8 * MAX_TABLE_BYTES).split("\n"), 1)
        if line.strip(" \t,;")
    ]
    if not rows:
        raise InputError(f"{path} is empty. A UCR file holds a series on each line, label first.")

    def cells(line: str, count: int = 0) -> list[str]:
        # Commas separate values only where nothing else does; otherwise they are decimal commas.
        separator = "\t" if "\t" in line else ";" if ";" in line else "," if "," in line else r"\s+"
        return [cell.strip(' "') for cell in re.split(separator, line.strip(" "), maxsplit=count)]

    def read(index: int) -> NDArray[Any]:
        texts = cells(rows[index][2])[1:]
        # The archive pads its shorter series with NaN.
        while texts and texts[-1].casefold() in ("", "nan"):
            texts.pop()
        try:
            return np.array([text.replace(",", ".") for text in texts], dtype=float)[None]
        except ValueError as error:
            raise InputError(f"{error}. Each line is a label and then numbers, with no header.") from None

    def label(text: str) -> str:
        try:
            return f"{parse_number(text):g}"
        except ValueError:
            return text

    columns = {"label": [label(cells(line, 1)[0]) for _, _, line in rows]}
    if len(files) > 1:
        columns["split"] = [file.stem.rsplit("_", 1)[1] for file, _, _ in rows]
    counted: dict[Path, int] = dict.fromkeys(files, 0)
    ids = []
    for file, _, _ in rows:
        ids.append(f"{file.stem}/{counted[file]}")
        counted[file] += 1
    return Recordings(path, ids, columns, read, place=lambda index: f"{rows[index][0]}, line {rows[index][1]}")


def read_hit(path: Path) -> Recordings:
    """The HIT inter-shaft bearing files. An acquisition is one recording, grouped by file and speed pair."""
    acquisitions: list[tuple[Path, slice]] = []
    columns: dict[str, list[str]] = {"label": [], "file": [], "speeds": [], "sample_rate": []}
    for file in _files(path, r"data\d+\.npy", "files such as data1.npy"):
        segments = read_arrays(file)["x"]
        if segments.ndim != 3 or segments.shape[1] != 8 or len(segments) % _HIT_SEGMENTS_PER_ACQUISITION:
            raise InputError(f"{file} is shaped {segments.shape}, but HIT's files are (18 x n, 8, length).")
        for start in range(0, len(segments), _HIT_SEGMENTS_PER_ACQUISITION):
            span = slice(start, start + _HIT_SEGMENTS_PER_ACQUISITION)
            codes = set(segments[span, _HIT_LABEL_ROW, 0].tolist())
            if len(codes) > 1 or not codes <= _HIT_LABELS.keys():
                raise InputError(f"{file}, segments from {start}: the labels are {codes}, not one of 0, 1 and 2.")
            acquisitions.append((file, span))
            speeds = "-".join(f"{speed:.0f}" for speed in segments[start, _HIT_SPEED_ROW, :2])
            for values, value in zip(
                columns.values(), (_HIT_LABELS[codes.pop()], file.stem, speeds, "25000"), strict=True
            ):
                values.append(value)

    def read(index: int) -> NDArray[Any]:
        file, span = acquisitions[index]
        # Mapped afresh, so that the pages read are let go. The speed and label rows stay behind.
        return np.concatenate(list(read_arrays(file)["x"][span, :_HIT_SIGNAL_ROWS]), axis=1)

    ids = [f"{file.stem}/{span.start // _HIT_SEGMENTS_PER_ACQUISITION}" for file, span in acquisitions]
    return Recordings(path, ids, columns, read, ("file", "speeds"), place=lambda index: f"{path}, {ids[index]}")


def read_airbus(path: Path) -> Recordings:
    """Airbus's helicopter accelerometer files, pooled. `dftrain` is all normal; a table labels `dfvalid`."""
    rows: list[tuple[Path, int, str]] = []
    labels: list[str] = []
    for file in _files(path, r"df(train|valid)\.h5", "dftrain.h5 or dfvalid.h5"):
        names = [str(name) for name in _read_frame(file, None)]
        rows += [(file, row, name) for row, name in enumerate(names)]
        truth = file.with_name(f"{file.stem}_groundtruth.csv")
        unlisted = "normal" if file.stem.casefold() == "dftrain" else ""
        known = _airbus_labels(truth) if truth.exists() else {}
        labels += [known.get(name, unlisted) for name in names]
    ids = [f"{file.stem}/{name}" for file, _, name in rows]
    columns = {"label": labels, "sample_rate": ["1024"] * len(rows)}
    return Recordings(
        path,
        ids,
        columns,
        lambda index: _read_frame(*rows[index][:2])[None],
        place=lambda index: f"{path}, {ids[index]}",
    )


def _airbus_labels(path: Path) -> dict[str, str]:
    table = read_table(path, "seqID")
    if "anomaly" not in table.columns:
        raise InputError(f"{path} has no 'anomaly' column. It needs 'seqID' and 'anomaly'.")
    words = {"0": "normal", "false": "normal", "1": "anomaly", "true": "anomaly"}
    labels = {}
    for line, name, flag in zip(table.lines, table.columns["seqid"], table.columns["anomaly"], strict=True):
        if spelling_key(flag) not in words:
            raise InputError(f"{path}, line {line}: 'anomaly' is '{flag}', but must be 0 or 1.")
        labels[spelling_key(name)] = words[spelling_key(flag)]
    return labels


def _read_frame(path: Path, row: int | None) -> NDArray[Any]:
    """A row of the one frame in a pandas HDF5 file, or its index. pandas's own reader would unpickle."""
    import h5py

    with reading(path), h5py.File(path) as file:
        frame = next(iter(file.values()))
        if "table" in frame:
            table = frame["table"]
            return np.asarray(table["index"] if row is None else table[row]["values_block_0"])
        if "block1_values" in frame:
            raise InputError(f"{path} holds columns of several types. Save the samples as one float type.")
        return np.asarray(frame["axis1"] if row is None else frame["block0_values"][row])


READERS: dict[str, Callable[[Path], Recordings]] = {"ucr": read_ucr, "hit": read_hit, "airbus": read_airbus}
