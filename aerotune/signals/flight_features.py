"""The RDAE paper's Algorithms 1 to 3: one engine's flight as statistics and seconds spent in each bin."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from aerotune.arrays import Flags, Floats
from aerotune.data import cells
from aerotune.data.fleet_spec import Bins, FleetReading, Test
from aerotune.data.flight_files import Flight
from aerotune.data.text import column_key
from aerotune.data.units import conversion
from aerotune.hashing import array_digest


@dataclass(frozen=True)
class EngineFlight:
    features: list[float]
    reason: str  # why it cannot be scored, or ''
    depth: float
    seconds_out: float
    content: str


def _in_paper_order(bins: Bins, high: list[Any], low: list[Any]) -> list[Any]:
    """Both lists run outwards. The paper lists two sides from the top down."""
    return [*high[::-1], *low] if bins.low else high


def feature_names(reading: FleetReading) -> tuple[str, ...]:
    bins = reading.bins
    high = [f"{a:g}_{b:g}" for a, b in pairwise(bins.high)] + [f"from_{edge:g}" for edge in bins.high[-1:]]
    low = [f"{b:g}_{a:g}" for a, b in pairwise(bins.low)] + [f"under_{edge:g}" for edge in bins.low[-1:]]
    return (*reading.statistics, *(f"seconds_{name}" for name in _in_paper_order(bins, high, low)))


def binned_seconds(values: Floats, seconds: Floats, bins: Bins) -> list[float]:
    """Seconds in each bin, which holds its lower edge and not its upper, after significance compensation."""

    def side(edges: tuple[float, ...], outwards: Floats, tie: Literal["left", "right"], severe: int) -> list[float]:
        if not edges:
            return []
        # Most of a flight lies in no bin.
        beyond = outwards >= edges[0]
        places = np.searchsorted(edges, outwards[beyond], tie)
        sums = np.bincount(places, seconds[beyond], minlength=len(edges) + 1)[1:].round(4)
        totals = [float(min(total, bins.cap or total)) for total in sums.tolist()]
        for at in range(max(0, len(edges) - severe), len(edges)):
            if totals[at] == bins.cap:
                totals[:at] = [totals[at]] * at
        return totals

    high = side(bins.high, values, "right", bins.severe_high)
    low = side(tuple(-edge for edge in bins.low), -values, "left", bins.severe_low)
    return _in_paper_order(bins, high, low)


def _holds(test: Test, column: Any, place: cells.Place, no_readings: tuple[str, ...]) -> Flags:
    if test.bit is None and test.low is None and test.high is None:
        return cells.among(column, test.equals)
    values = cells.numbers(column, place, no_readings)
    if test.bit is not None:
        values = np.floor(values / 2**test.bit) % 2
    return test.within_bounds(values) & (cells.among(pa.array(values), test.equals) if test.equals else True)


def _exceedance(
    values: Floats, seconds: Floats, extremes: tuple[float, float], reading: FleetReading
) -> tuple[float, float]:
    """How far beyond the limits the values went, and for how many seconds."""
    ends = np.array(extremes)
    broken = [limit for limit in reading.limits if not limit.within_bounds(ends).all()]
    if not broken:
        return 0.0, 0.0
    outside = np.logical_or.reduce([~limit.within_bounds(values) for limit in broken])
    return max(float(limit.excess(ends).max()) for limit in broken), round(float((seconds * outside).sum()), 4)


def describe_flight(flight: Flight, reading: FleetReading) -> dict[str, EngineFlight]:
    """Each engine's cycle."""
    tested: dict[tuple[str, str, str], Flags] = {}  # engines share most of their conditions

    def place(key: str) -> cells.Place:
        return lambda sample: f"{flight.place(sample)}, '{key}'"

    def describe(engine: str) -> EngineFlight:
        parameter = str(reading.parameter)
        clock = column_key(reading.column_of(parameter, engine))
        recorded = cells.numbers(flight.columns[clock], place(clock), reading.no_readings(parameter, clock))
        values, seconds = flight.held(recorded, clock, clock, np.nan), flight.durations(clock)
        kept = np.isfinite(values)
        reason = "" if kept.any() else f"no reading of '{clock}'"
        for name, test in reading.conditions.items():
            key = column_key(reading.column_of(test.column or name, engine))
            # In a table, every column has the same rows.
            known = name, key, clock if flight.seconds is None else ""
            if known not in tested:
                holds = _holds(test, flight.columns[key], place(key), reading.no_readings(name, key))
                tested[known] = flight.held(holds, key, clock, False)
            kept &= tested[known]
            if not reason and not kept.any():
                reason = f"no row is left after the condition '{name}'"
        if reason:
            return EngineFlight([np.nan] * len(feature_names(reading)), reason, 0, 0, array_digest(recorded))
        factor, offset = conversion(reading.recorded_unit, reading.unit)
        # Rounded, so that a value converted from another unit does not slip across a bin's edge.
        values, seconds = (values[kept] * factor + offset).round(8), seconds[kept]
        lowest, highest = float(values.min()), float(values.max())
        statistics = {"max": highest, "min": lowest, "mean": float((values * seconds).sum() / seconds.sum())}
        features = [statistics[name] for name in reading.statistics] + binned_seconds(values, seconds, reading.bins)
        return EngineFlight(
            features, "", *_exceedance(values, seconds, (lowest, highest), reading), array_digest(recorded)
        )

    return {engine: describe(engine) for engine in reading.engines or [""]}
