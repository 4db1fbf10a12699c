"""Plots and tables as plain data, which a method can offer without importing a plotting library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias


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


Exhibit: TypeAlias = Plot | Bars | Table
