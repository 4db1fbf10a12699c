"""A recording saved as a table: a column for each channel, with or without a header."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from aerotune.data import cells
from aerotune.data.array_files import Arrays
from aerotune.data.columnar import NUMBER, Columnar, delimited, open_columnar
from aerotune.data.tables import first_lines, split_line
from aerotune.errors import InputError

_ONE_DECIMAL_OR_TWO_INTEGERS = re.compile(r"\s*[+-]?\d+,\d+([eE][+-]?\d+)?\s*")


def open_any_table(path: Path) -> tuple[Columnar, bool]:
    """Also says whether the columns have names of their own."""
    if path.suffix.casefold() == ".parquet":
        return open_columnar(path, ()), True
    raw = first_lines(path)
    lines = [line.lstrip("\ufeff").rstrip("\r\n") for line in raw]
    filled = [line for line in lines if line.strip(",;\t| ")]
    separator = next((mark for mark in ";\t|, " if filled and mark in filled[-1].strip()), ";")

    def is_data(line: str) -> bool:
        own = list(filter(None, split_line(line, separator)))
        return (
            bool(own)
            and 2 * sum(map(bool, map(NUMBER.fullmatch, own))) >= len(own)
            and len(split_line(line, separator)) >= width
        )

    width = len(split_line(filled[-1].rstrip(separator), separator)) if filled else 0
    start = next((at for at, line in enumerate(lines) if is_data(line)), None)
    if start is None:
        raise InputError(
            f"{path} has no rows of numbers. A recording has a column for each channel, and a manifest a 'path' column."
        )
    above = [at for at in range(start) if lines[at].strip(",;\t| ") and not lines[at].startswith("#")][-2:]
    if separator == "," and all(_ONE_DECIMAL_OR_TWO_INTEGERS.fullmatch(line) for line in lines[start:] if "," in line):
        if not above:
            raise InputError(
                f"{path}, line {start + 1}: '{lines[start]}' may be one decimal or two numbers. Add a header."
            )
        if "," not in lines[above[-1]]:
            separator, width = ";", 1
    # A row of units may follow the names. Over a lone column, the line before would more likely be a title.
    for at in above if width > 1 else above[-1:]:
        header = split_line(lines[at], separator)
        if len(set(filter(None, header))) >= width - 1 + (width < 3) and len(header) >= width:
            return delimited(path, raw, header, start, separator), True
    return delimited(path, raw, [f"column_{at}" for at in range(width)], start, separator), False


def read_signal_table(path: Path) -> Arrays:
    file, named = open_any_table(path)
    keys = list(filter(None, file.keys))
    if not (batches := list(file.batches(keys))):
        return {}
    table = pa.concat_tables(batches)
    table = table.filter(~np.logical_and.reduce([cells.blanks(table[key]) for key in keys]))

    def place(key: str, row: int) -> str:
        return f"{file.place(table, row)}, '{key}'"

    columns = {
        key: cells.numbers(table[key], partial(place, key))
        for key in keys
        if cells.mostly_numbers(table[key], partial(place, key))
    }
    # Without a name, a clock is known by rising in even steps.
    if (
        not named
        and len(columns) > 1
        and (steps := np.diff(columns.get(keys[0], [0]))).size
        and np.allclose(steps, steps.mean(), rtol=0.2, atol=0)
        and steps[0] > 0
    ):
        del columns[keys[0]]
    return dict(columns)
