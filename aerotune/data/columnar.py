"""Large tables of readings, CSV or Parquet, streamed in batches through Arrow."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from aerotune.data.array_files import reading
from aerotune.data.tables import (
    SEPARATORS,
    TABLE_SUFFIXES,
    find_header,
    first_lines,
    header_keys,
    split_line,
    table_text,
)
from aerotune.data.text import column_key, is_blank
from aerotune.errors import InputError, listed, suggestion

# Every batch has this column: each row's line in a text file, or else its number.
POSITION = "#"
NUMBER = re.compile(r"[+-]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?")
_BATCH_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Columnar:
    path: Path
    keys: list[str]  # by `column_key`
    read: Callable[[list[str]], Iterator[pa.Table]]
    position_word: str = "row"

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """The named columns under their keys, and `POSITION`."""
        for name in names:
            if column_key(name) not in self.keys:
                raise InputError(f"{self.path} has no column '{name}'. {suggestion(name, filter(None, self.keys))}")
        return self.read(list(dict.fromkeys(map(column_key, names))))

    def place(self, table: pa.Table, row: int) -> str:
        return f"{self.path}, {self.position_word} {table[POSITION][row]}"


def open_columnar(path: Path, expected: Sequence[str], columns: Sequence[str] = ()) -> Columnar:
    """The header is the line that names one of the `expected` columns. `columns` stands in for a missing one."""
    if path.suffix.casefold() not in TABLE_SUFFIXES:
        raise InputError(f"{path} is not a table. Give one file of a kind among {listed(TABLE_SUFFIXES)}.")
    if path.suffix.casefold() != ".parquet":
        try:
            return _open_text(path, expected, columns)
        except csv.Error as error:
            raise InputError(f"{path} cannot be read as a table: {error}. Look for an unclosed quote.") from None
    from pyarrow import parquet

    with reading(path):
        metadata = parquet.read_metadata(path)
        names = metadata.schema.to_arrow_schema().names
    keys = header_keys(path, names, 1)

    def read(wanted: list[str]) -> Iterator[pa.Table]:
        # Reading ahead on other threads pays on a remote store, and only costs time on a disk.
        with reading(path), parquet.ParquetFile(path, metadata=metadata, pre_buffer=False) as file:
            chosen, done = [names[keys.index(key)] for key in wanted], 0
            for batch in file.iter_batches(columns=chosen, use_threads=False):
                yield _numbered(pa.table(batch.select(chosen).columns, wanted), done + 1)
                done += len(batch)

    return Columnar(path, keys, read)


def columnar_of(frame: Any) -> Columnar:
    """A DataFrame that is already in memory."""
    path, names = Path("The input"), list(frame.columns)
    keys = header_keys(path, [str(name) for name in names], 1)

    def array(key: str) -> pa.Array:
        values = frame[names[keys.index(key)]]
        return pa.array(values.astype("string") if values.dtype == object else values, from_pandas=True)

    return Columnar(path, keys, lambda wanted: iter([_numbered(pa.table([*map(array, wanted)], wanted), 0)]))


def _numbered(table: pa.Table, first: int) -> pa.Table:
    return table.append_column(POSITION, pa.array(np.arange(first, first + len(table))))


def _open_text(path: Path, expected: Sequence[str], columns: Sequence[str]) -> Columnar:
    raw = first_lines(path)
    lines = [line.lstrip("\ufeff").rstrip("\r\n") for line in raw]
    if found := next(filter(None, (find_header(lines, name, SEPARATORS + " ") for name in expected)), None):
        above, separator = found
        header, start = split_line(lines[above], separator), above + 1
    elif columns:
        start, separator = _first_row(path, lines, len(columns))
        header = list(columns)
    else:
        widest = max((split_line(line, mark) for line in lines for mark in SEPARATORS), key=_word_count, default=[])
        advice = (
            suggestion(expected[0], map(column_key, widest))
            if _word_count(widest) > 1
            else "Without a header, list data.columns."
        )
        raise InputError(f"{path} has no header with a '{expected[0]}' column. {advice}")
    return delimited(path, raw, header, start, separator)


def delimited(path: Path, raw: list[str], header: list[str], start: int, separator: str) -> Columnar:
    """A text table whose rows begin at line index `start` of `raw`, its first lines."""
    keys, lines = header_keys(path, header, start), [line.lstrip("\ufeff").rstrip("\r\n") for line in raw]
    rows = [
        (at, split_line(line, separator))
        for at, line in enumerate(lines)
        if at >= start and line.strip(SEPARATORS + " ")
    ]
    if len(rows) > 1 and _holds_units(rows[0][1], rows[1][1]):
        start = rows.pop(0)[0] + 1
    # Some recorders end the header, or else every row, with a separator.
    named = max(at for at, key in enumerate(keys, 1) if key)
    width = max(named, len(rows[0][1])) if rows and not any(rows[0][1][len(keys) :]) else len(keys)
    names = [key or f"#{at}" for at, key in enumerate([*keys, *[""] * width][:width])]

    def source() -> Any:
        if separator == " " or path.suffix.casefold() == ".xlsx":
            rest = table_text(path).split("\n")[start:]
            return io.BytesIO(
                "\n".join("\t".join(line.split()) if separator == " " else line for line in rest).encode()
            )
        file = pa.OSFile(str(path))
        file.seek(len("".join(raw[:start]).encode()))
        return file

    def read(wanted: list[str]) -> Iterator[pa.Table]:
        if rows:
            with source() as stream:
                yield from _text_batches(path, stream, "\t" if separator == " " else separator, names, wanted, start)

    return Columnar(path, keys, read, "line")


def _word_count(cells: list[str]) -> int:
    return sum(bool(cell) and not NUMBER.fullmatch(cell) for cell in cells)


def _first_row(path: Path, lines: list[str], count: int) -> tuple[int, str]:
    widths = set()
    for start, line in enumerate(lines):
        for separator in ";\t|, ":
            cells = split_line(line, separator)
            if len(cells) > 1 and any(map(NUMBER.fullmatch, cells)):
                if len(cells) >= count and not any(cells[count:]):
                    return start, separator
                widths.add(len(cells))
    raise InputError(
        f"{path} has rows of {max(widths, default=0)} values, but data.columns lists {count}. Name every column."
    )


def _holds_units(first: list[str], second: list[str]) -> bool:
    pairs = zip(first, second, strict=False)
    return not any(map(NUMBER.fullmatch, first)) and any(not is_blank(a) and NUMBER.fullmatch(b) for a, b in pairs)


def _text_batches(
    path: Path, stream: Any, separator: str, names: list[str], wanted: list[str], above: int
) -> Iterator[pa.Table]:
    skipped: list[int] = []
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        skipped.append(row.number)
        if row.text.strip(SEPARATORS + " \0"):
            ragged.append(row)
        return "error" if len(ragged) > 1 else "skip"

    def refusal() -> InputError:
        row = ragged[0]
        return InputError(
            f"{path}, line {above + row.number}: {row.actual_columns} values under {row.expected_columns} names. "
            f"Mend or remove the line, and put quotes around any value that holds {separator!r}."
        )

    done = last = 0
    try:
        for batch in arrow_csv.open_csv(
            stream,
            arrow_csv.ReadOptions(use_threads=False, block_size=_BATCH_BYTES, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted),
        ):
            kept = np.arange(done, done + len(batch))
            lines = kept + 1 + np.searchsorted(np.array(skipped, int) - 1 - np.arange(len(skipped)), kept, "right")
            table = pa.table(batch).append_column(POSITION, pa.array(above + lines))
            filled = np.flatnonzero(sum(pc.binary_length(column).to_numpy() for column in batch.columns))
            done, last = done + len(batch), lines[filled[-1]] if len(filled) else last
            yield table
    except pa.ArrowException as error:
        raise (
            refusal()
            if ragged
            else InputError(f"{path} cannot be read as a table: {error}. Save it again as UTF-8 text.")
        ) from None
    # A recorder that loses power leaves its last line cut short. Any other such line is damage.
    if ragged and (ragged[0].number < last or ragged[0].actual_columns > ragged[0].expected_columns):
        raise refusal()
