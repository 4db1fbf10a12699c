"""A column of cells as numbers, words or times, however they were spelt."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from aerotune.arrays import Flags, Floats
from aerotune.data.text import BLANKS, spelling_key
from aerotune.errors import InputError

Place = Callable[[int], str]

_BLANKS = pa.array(sorted({spelling for blank in BLANKS for spelling in (blank, blank.upper(), "NaN")}))
_TRUTHS = {"true": "1", "false": "0"}
_COMMA_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_POINT_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
_CLOCK = re.compile(r"\d{1,2}:\d\d:\d\d([.,]\d+)?")
_SHORT_YEAR = re.compile(r"^(\d\d?[./-](?:\d\d?|[A-Za-z]{3})[./-])(\d\d)(?!\d)")
_DAY = 86_400


def _text(column: Any) -> Any:
    """Trimmed text, with nulls for blanks."""
    trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.is_in(trimmed, _BLANKS), None, trimmed)


def _distinct(column: Any) -> tuple[list[str], NDArray[Any]]:
    """The distinct texts, with '' last for blanks, and each cell's index among them."""
    text = _text(column)
    values = pc.unique(text).drop_null()
    return [*values.to_pylist(), ""], np.asarray(pc.index_in(text, values).fill_null(len(values)))


def blanks(column: Any) -> Flags:
    if pa.types.is_integer(column.type) and not column.null_count:
        return np.zeros(len(column), bool)
    return np.asarray(pc.is_null(column if _is_numeric(column) else _text(column), nan_is_null=True))


def texts(column: Any) -> list[str]:
    values, picks = _distinct(column)
    return [values[pick] for pick in picks.tolist()]


@lru_cache(maxsize=1024)
def _meaning(text: str) -> float | str:
    word = _TRUTHS.get(spelling_key(text), spelling_key(text))
    try:
        return float(word)
    except ValueError:
        return word


def _as_floats(column: Any) -> Floats:
    """A numeric column, with NaN for nulls. On a short one, NumPy's cast is several times quicker than Arrow's."""
    return np.asarray(column.cast(pa.float64(), safe=False) if column.null_count else column, float)


def among(column: Any, wanted: Sequence[str]) -> Flags:
    """The cells that spell one of the wanted words or numbers."""
    keys = set(map(_meaning, wanted))
    if _is_numeric(column):
        found = _as_floats(column)
        # A float32 column holds -999.9 only as nearly as it can.
        precision = np.float32 if pa.types.is_float32(column.type) else np.float64
        matches: Flags = np.isnan(found) if "" in keys else np.zeros(len(found), bool)
        for number in (key for key in keys if isinstance(key, float)):
            matches |= found == float(precision(number))
        return matches
    values, picks = _distinct(column)
    flags: Flags = np.array([_meaning(value) in keys for value in values])[picks]
    return flags


def _is_numeric(column: Any) -> bool:
    return bool(
        pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    )


def numbers(column: Any, place: Place, no_readings: Sequence[str] = ()) -> Floats:
    """NaN where there is no reading. Any other cell that is not a number is refused."""
    values, stray = _parse(column, place)
    absent = among(column, no_readings) if no_readings else np.zeros(len(values), bool)
    if (stray := stray & ~absent).any():
        raise InputError(
            f"{place(int(stray.argmax()))}: '{str(column[int(stray.argmax())]).strip()[:40]}' is not a number. "
            "Correct it, or list it under data.missing if it means 'no reading'."
        )
    return np.where(absent | np.isinf(values), np.nan, values)


def all_numbers(column: Any) -> bool:
    try:
        return bool(np.isfinite(numbers(column, str)).any())
    except InputError:
        return False


def mostly_numbers(column: Any, place: Place) -> bool:
    values, stray = _parse(column, place)
    return bool(np.isfinite(values).sum() > stray.sum())


def _parse(column: Any, place: Place) -> tuple[Floats, Flags]:
    """The numbers, and which cells hold something else."""
    for trim in (False, True):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            plain = (_text(column) if trim else column).cast(pa.float64(), safe=False)
            return np.asarray(plain), np.zeros(len(column), bool)
    written, picks = _distinct(column)
    compact = [
        _TRUTHS.get(text.casefold(), re.sub(r"[\s']", "", text).replace("\N{MINUS SIGN}", "-")) for text in written
    ]
    commas = [text for text in compact if "," in text]
    # One column has one convention, so any cell that shows it decides for all.
    thousands = all(map(_COMMA_THOUSANDS.fullmatch, commas))
    if commas and thousands and not any("." in text or text.count(",") > 1 for text in compact):
        at = compact.index(commas[0])
        raise InputError(
            f"{place(int(np.argmax(picks == at)))}: '{written[at]}' may hold thousands or decimals. "
            "Save the column with a decimal point and no thousands separator."
        )

    def parse(text: str) -> float:
        if not thousands and _POINT_THOUSANDS.fullmatch(text):
            text = text.replace(".", "")
        try:
            return float(text.replace(",", "" if thousands else "."))
        except ValueError:
            return np.nan

    values = np.array([parse(text) for text in compact])
    return values[picks], (np.isnan(values) & [text.casefold() not in BLANKS for text in written])[picks]


def times(column: Any, place: Place) -> Floats:
    """Numbers as they are, and dates, timestamps and clock times as seconds. NaN for a blank."""
    if mostly_numbers(column, place) or blanks(column).all():
        return numbers(column, place)
    import pandas as pd

    written, picks = _distinct(column)
    if all(map(_CLOCK.fullmatch, written[:-1])):
        clock = pd.to_timedelta([text.replace(",", ".") for text in written], errors="coerce").total_seconds()
        seconds: Floats = np.array(clock)[picks]
        known = np.isfinite(seconds)
        seconds[known] = np.unwrap(seconds[known], period=_DAY)
        return seconds

    # pandas guesses no layout from a two-digit year.
    spelt = [
        _SHORT_YEAR.sub(lambda found: f"{found[1]}{19 if found[2] > '68' else 20}{found[2]}", text)
        for text in written[:-1]
    ]

    def read(layout: str | None, day_first: bool = False) -> Floats:
        dates = pd.to_datetime(spelt, errors="coerce", utc=True, format=layout, dayfirst=day_first)
        return np.append((dates - pd.Timestamp("1970", tz="UTC").as_unit("s")).total_seconds(), np.nan)

    with warnings.catch_warnings(action="ignore"):
        readings = [read("ISO8601")]
        if np.isnan(readings[0][:-1]).any():
            layouts = {pd.tseries.api.guess_datetime_format(spelt[0], dayfirst=first) for first in (False, True)}
            readings += [read(layout) for layout in sorted(filter(None, layouts))]
        whole = [reading for reading in readings if np.isfinite(reading[:-1]).all()]
        if not whole:
            readings += [read("mixed"), read("mixed", day_first=True)]
            whole = [reading for reading in readings if np.isfinite(reading[:-1]).all()]
    if not whole:
        at = int(np.isnan(max(readings, key=lambda reading: np.isfinite(reading).sum())).argmax())
        raise InputError(
            f"{place(int(np.argmax(picks == at)))}: '{written[at][:40]}' is neither a number nor a date. "
            "Write it as 2027-01-31 or 2027-01-31 14:05:00."
        )
    if not np.array_equal(whole[0].argsort(kind="stable"), whole[-1].argsort(kind="stable")):
        at = int(np.argmax(whole[0] != whole[-1]))
        raise InputError(
            f"{place(int(np.argmax(picks == at)))}: '{written[at]}' may have its day or its month first, "
            "which changes the order. Write dates as 2027-01-31."
        )
    found: Floats = whole[0][picks]
    return found
