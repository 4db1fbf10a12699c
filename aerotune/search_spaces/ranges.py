"""The range grammar: a plain value fixes a setting, and a one-key mapping searches it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from aerotune.errors import suggestion

Value: TypeAlias = bool | int | float | str | None
KINDS = ("choice", "int", "log", "uniform")
_GRID_POINTS = 5


@dataclass(frozen=True)
class Range:
    """`values` holds the options of a `choice`, and otherwise the two ends, both included."""

    kind: str
    values: tuple[Any, ...]

    def __contains__(self, value: Value) -> bool:
        if self.kind == "choice":
            return value in self.values
        return isinstance(value, int | float) and bool(self.values[0] <= value <= self.values[1])

    @property
    def whole_numbers(self) -> bool:
        return all(isinstance(value, int) for value in self.values)


Space: TypeAlias = dict[str, Value | Range]


def parse(written: object, convert: Callable[[object], Value]) -> Value | Range:
    """Read one setting. `convert` checks a value and gives it its type. Both raise ValueError with the cause."""
    if isinstance(written, list | tuple):
        raise ValueError("a bare list is ambiguous. Write {choice: [a, b]}, or a range such as {uniform: [a, b]}")
    if not isinstance(written, Mapping):
        return convert(written)
    if len(written) != 1:
        raise ValueError("a range has one key, such as {log: [1e-3, 3e-2]}")
    [(kind, given)] = written.items()
    if kind not in KINDS:
        raise ValueError(f"'{kind}' is no kind of range. {suggestion(str(kind), KINDS)}")
    if not isinstance(given, list | tuple) or not given:
        raise ValueError(f"'{kind}' takes a list, such as {{{kind}: [1, 8]}}")
    values: list[Any] = [convert(value) for value in given]
    if kind != "choice":
        if len(values) != 2 or any(isinstance(value, bool | str | None) for value in values):
            raise ValueError(f"'{kind}' takes two numbers, the lowest and the highest. For other values use 'choice'")
        if values[0] > values[1]:
            raise ValueError(f"the range runs from {values[0]} down to {values[1]}. Put the lower end first")
        if kind == "log" and values[0] <= 0:
            raise ValueError("a 'log' range must start above 0")
        if kind == "int":
            if any(value != int(value) for value in values):
                raise ValueError("an 'int' range takes whole numbers")
            values = [int(value) for value in values]
    distinct = tuple(dict.fromkeys(values))
    return Range(kind, distinct) if len(distinct) > 1 else distinct[0]


def written(space: Space) -> dict[str, Any]:
    """The space in the grammar of a sweep file."""
    return {
        name: {entry.kind: list(entry.values)} if isinstance(entry, Range) else entry for name, entry in space.items()
    }


def searched(space: Space) -> dict[str, Range]:
    return {name: entry for name, entry in space.items() if isinstance(entry, Range)}


def fixed(space: Space) -> dict[str, Value]:
    return {name: entry for name, entry in space.items() if not isinstance(entry, Range)}


def grid_values(entry: Range) -> Sequence[Value]:
    """Every choice, every number of an `int` range, or five points of any other."""
    if entry.kind == "choice":
        return list(entry.values)
    low, high = entry.values
    if entry.kind == "int":
        return range(low, high + 1)
    points = (np.geomspace if entry.kind == "log" else np.linspace)(low, high, _GRID_POINTS)
    return list(dict.fromkeys((points.round().astype(int) if entry.whole_numbers else points).tolist()))
