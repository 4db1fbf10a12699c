"""Writes a table for the user, whole or not at all."""

import re
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from aerotune.errors import InputError, listed

if TYPE_CHECKING:
    import pandas as pd

_SUFFIXES = (".csv", ".tsv", ".parquet")
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)(\s*[=+@-]|[\t\r])")


def output_path(output: str | PathLike[str], *inputs: Path | None) -> Path:
    """Checked before the work that fills it."""
    path = Path(output)
    if path.suffix.casefold() not in _SUFFIXES:
        raise InputError(f"{path}: a table is written as {listed(_SUFFIXES)}. End its name with one of them.")
    if path.exists() and any(given and given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path} is also an input, and would be lost. Choose another name for the output.")
    return path


def as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a label such as `=1+1`. A number needs none."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_csv(table: "pd.DataFrame", destination: Path | TextIO, separator: str = ",") -> None:
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(as_text)
    safe.rename(columns=as_text).to_csv(destination, sep=separator, index=False)


def write_table(table: "pd.DataFrame", path: Path) -> None:
    partial, suffix = path.with_name(f".{path.name}.partial"), path.suffix.casefold()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if suffix == ".parquet":
                table.to_parquet(partial, index=False)
            else:
                as_csv(table, partial, "\t" if suffix == ".tsv" else ",")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from None
