"""Manifests and label tables: delimited text with a header, as spreadsheets save it."""

import csv
from dataclasses import dataclass
from pathlib import Path

from aerotune.data.text import column_key, read_text
from aerotune.errors import InputError

MAX_TABLE_BYTES = 256 * 2**20
_SEPARATORS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 100


@dataclass(frozen=True)
class Table:
    columns: dict[str, list[str]]  # keyed by `column_key`
    lines: list[int]  # each row's line in the file


def read_table(path: Path, required: str) -> Table:
    """Read the table whose header is the first line that names the column `required`."""
    lines = read_text(path, MAX_TABLE_BYTES).split("\n")
    try:
        above, separator = _find_header(path, lines, column_key(required))
        reader = csv.reader((f"{line}\n" for line in lines[above:]), delimiter=separator, skipinitialspace=True)
        rows = [(above + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}. Look for an unclosed quote.") from None
    header = rows[0][1]
    names = [column_key(name) for name in header]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(f"{path}, line {above + 1}: two columns are named '{name}'. Rename one.")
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


def _find_header(path: Path, lines: list[str], required: str) -> tuple[int, str]:
    for above, line in enumerate(lines[:_MAX_LINES_ABOVE_HEADER]):
        splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in _SEPARATORS}
        fitting = [mark for mark, cells in splits.items() if required in map(column_key, cells)]
        if fitting:
            return above, max(fitting, key=lambda mark: len(splits[mark]))
    raise InputError(
        f"{path} has no header with a '{required}' column. Name the columns in the first row, "
        "separated by commas, semicolons or tabs."
    )
