"""Plots and tables as plain data, which a method can offer without importing a plotting library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import TypeAdapter


@dataclass(frozen=True)
class Series:
    name: str
    x: Any
    y: Any
    points: bool = False
    errors: Any = None


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    band: tuple[float, float] | None = None  # a shaded range of y


@dataclass(frozen=True)
class Bars:
    title: str
    label: str
    names: Sequence[str]
    values: Sequence[float]
    errors: Sequence[float] | None = None


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Sequence[Any]]  # the header first


@dataclass(frozen=True)
class Parallel:
    """Parallel coordinates. An axis is its name, each line's height from 0 to 1, and labels at even steps."""

    title: str
    label: str
    axes: Sequence[tuple[str, list[float], list[str]]]
    colours: Sequence[float]


Exhibit: TypeAlias = Plot | Bars | Table | Parallel


def from_plain(stored: list[dict[str, Any]]) -> list[Exhibit]:
    """The inverse of `dataclasses.asdict` on each."""
    return TypeAdapter(list[Exhibit]).validate_python(stored)
