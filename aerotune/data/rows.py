"""Recordings or cycles as rows of a table of facts, and as members of groups and classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aerotune.arrays import Floats, Ints
from aerotune.data.text import column_key, is_blank, parse_number, unify_spellings
from aerotune.errors import InputError, suggestion


@dataclass(frozen=True)
class Rows:
    source: Path
    ids: list[str]
    columns: dict[str, list[str]]  # keyed by `column_key`
    place: Callable[[int], str] = field(kw_only=True)  # where a message should send the user

    def __len__(self) -> int:
        return len(self.ids)

    def joined(self, names: tuple[str, ...], setting: str) -> list[str]:
        """Each row's values in the named columns, as one name."""
        columns = [unify_spellings(self.column(name, setting)) for name in names]
        return ["/".join(values) for values in zip(*columns, strict=True)]

    def column(self, name: str, setting: str) -> list[str]:
        """The column that the sweep file's `setting` names. No cell of it is blank."""
        values = self.columns.get(column_key(name))
        if values is None:
            advice = suggestion(name, self.columns) if self.columns else "Join a table to it with data.labels."
            raise InputError(f"{self.source} has no column or array '{name}', which {setting} names. {advice}")
        blank = next((value for value in dict.fromkeys(values) if is_blank(value)), None)
        if blank is not None:
            raise InputError(f"{self.place(values.index(blank))}: '{name}' is missing. Fill it in, or remove the row.")
        return values

    def numbers(self, given: float | str | None, setting: str) -> Floats | None:
        """A positive number for each recording, from a constant or a column. None if there is neither."""
        if isinstance(given, float):
            return np.full(len(self), given)
        if given is None and setting not in self.columns:
            return None
        texts = self.column(given or setting, f"data.{setting}")
        parsed = {}
        for text in dict.fromkeys(texts):
            try:
                parsed[text] = parse_number(text)
                if not 0 < parsed[text] < math.inf:
                    raise ValueError(f"it is {text}, but must be above 0")
            except ValueError as error:
                raise InputError(f"{self.place(texts.index(text))}, '{given or setting}': {error}.") from None
        return np.array([parsed[text] for text in texts])


@dataclass(frozen=True)
class Population:
    """All that a split needs to know."""

    rows: Rows
    classes: tuple[str, ...]
    labels: Ints
    groups: list[str]
    group_columns: tuple[str, ...]
    hashes: list[str]  # of each row's content

    def __len__(self) -> int:
        return len(self.labels)
