"""Manifests and label tables: delimited text with a header, as spreadsheets save it."""

import csv
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from aerotune.data.array_files import reading, unzipped_bytes
from aerotune.data.text import column_key, read_text, reading_text
from aerotune.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
MAX_TABLE_BYTES = 256 * 2**20
SEPARATORS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 100
# Under the csv module's limit on a cell.
_LONGEST_LINE = 2**17 - 1


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]  # keyed by `column_key`
    lines: list[int]  # each row's line in the file


def table_text(path: Path) -> str:
    """A text file as it is. A workbook's first sheet, or a Parquet file, with tabs between its cells."""
    if (suffix := path.suffix.casefold()) not in (".xlsx", ".parquet"):
        return read_text(path, MAX_TABLE_BYTES)
    import pandas as pd

    with reading(path):
        if (unzipped_bytes(path) if suffix == ".xlsx" else path.stat().st_size) > MAX_TABLE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 2**20} MB for a table of its kind.")
        frame = (
            pd.read_parquet(path)
            if suffix == ".parquet"
            else pd.read_excel(path, header=None, dtype=object, na_filter=False)
        )
        return str(frame.to_csv(sep="\t", index=False, header=suffix == ".parquet", lineterminator="\n"))


def read_table(path: Path, required: str) -> Table:
    """Read the table whose header is the first line that names the column `required`."""
    lines = table_text(path).split("\n")
    try:
        above, separator = require_header(path, lines, required)
        reader = csv.reader((f"{line}\n" for line in lines[above:]), delimiter=separator, skipinitialspace=True)
        rows = [(above + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}. Look for an unclosed quote.") from None
    header = rows[0][1]
    names = header_keys(path, header, above + 1)
    body = [(line, row) for line, row in rows if any(row) and row != header]
    for line, row in body:
        if any(row[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {len(row)} values under {len(names)} column names. "
                f"Put quotes around any value that holds {separator!r}."
            )
    if not body:
        raise InputError(f"{path} has a header but no rows. Add a row for each recording.")
    columns = {name: [row[at] if at < len(row) else "" for _, row in body] for at, name in enumerate(names) if name}
    return Table(columns, [line for line, _ in body])


def first_lines(path: Path) -> list[str]:
    """Enough lines to hold the header and two rows, exactly as they are written."""
    if path.suffix.casefold() == ".xlsx":
        return table_text(path).splitlines(keepends=True)[: MAX_LINES_ABOVE_HEADER + 3]
    with reading_text(path), path.open(encoding="utf-8", newline="") as file:
        return list(islice(iter(partial(file.readline, _LONGEST_LINE), ""), MAX_LINES_ABOVE_HEADER + 3))


def has_column(path: Path, name: str) -> bool:
    if path.suffix.casefold() == ".parquet":
        from pyarrow import parquet

        with reading(path):
            return column_key(name) in map(column_key, parquet.read_schema(path).names)
    return bool(find_header([line.lstrip("\ufeff") for line in first_lines(path)], name))


def is_manifest(path: Path) -> bool:
    return path.suffix.casefold() in TABLE_SUFFIXES and path.is_file() and has_column(path, "path")


def split_line(line: str, separator: str) -> list[str]:
    cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def find_header(lines: list[str], required: str, separators: str = SEPARATORS) -> tuple[int, str] | None:
    """The index of the header line and its separator. Of the lines that name `required`, it is the widest."""
    found = [
        (len(cells), -above, -rank)
        for above, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER])
        if column_key(required).split("_")[0] in line.casefold()
        for rank, mark in enumerate(separators)
        if column_key(required) in map(column_key, cells := split_line(line, mark))
        # A title is split by spaces too, and may well hold the word.
        and (mark != " " or not set(line) & set(SEPARATORS))
    ]
    if not found:
        return None
    _, above, rank = max(found, key=lambda entry: (separators[-entry[2]] != " ", entry))
    return -above, separators[-rank]


def require_header(path: Path, lines: list[str], required: str) -> tuple[int, str]:
    if (found := find_header(lines, required)) is None:
        raise InputError(
            f"{path} has no header with a '{required}' column. Name the columns in the first row, "
            "separated by commas, semicolons or tabs."
        )
    return found


def header_keys(path: Path, header: list[str], line: int) -> list[str]:
    if any("\0" in name for name in header):
        raise InputError(f"{path}, line {line} holds NUL bytes. Save the file as UTF-8 text.")
    keys = [column_key(name) for name in header]
    for key, count in Counter(filter(None, keys)).items():
        if count > 1:
            raise InputError(f"{path}, line {line}: two columns are named '{key}'. Rename one.")
    return keys
