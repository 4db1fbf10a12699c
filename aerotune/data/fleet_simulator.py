"""Simulated recorder files of a twin-jet fleet's bleed air systems, at 1 Hz.

Each aircraft has its own regulator settings and sensor biases. Wear slowly lowers an engine's duct
pressure (DP) and raises its pre-cooler outlet temperature (PCOT), and makes excursions likelier. Sudden
faults do the same at once, until a repair. An excursion lasts 1 to 1,000 s, log-uniform, and about four
in ten stay within 2 psi, or 5 degrees F, of the limit. Outside cruise and climb, or with anti-ice on, DP
is rightly far from its band, and the conditions must filter that out.
"""

import csv
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from aerotune.arrays import Flags, Floats

NO_READING = -999.0
_DP_LOW, _DP_HIGH, _PCOT_HIGH = 34, 53, 455
_PHASES = ("start", "taxi", "climb", "cruise", "descent")


@dataclass
class _Engine:
    serial: str
    pressure: float
    temperature: float
    wear: float
    wear_rate: float
    faulty: bool = False

    @classmethod
    def draw(cls, serial: str, random: np.random.Generator) -> "_Engine":
        return cls(
            serial, random.normal(43, 1.2), random.normal(405, 7), random.uniform(0, 0.6), random.uniform(0.004, 0.012)
        )

    def age(self, random: np.random.Generator) -> None:
        if self.wear > 1 or (self.faulty and random.random() < 0.25):
            self.wear, self.faulty = random.uniform(0, 0.15), False
        self.wear += self.wear_rate * random.exponential()
        self.faulty |= random.random() < 0.02

    def record(
        self, phase: Any, fifth_stage: Flags, anti_ice: Flags, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        count = len(phase)

        def wander(size: float) -> Floats:
            slow = np.interp(np.arange(count), np.linspace(0, count, 12), random.normal(0, size, 12))
            return slow + random.normal(0, size) + random.normal(0, size / 2, count)

        pressure = self.pressure - 4 * self.wear + 4 * (phase == _PHASES.index("climb")) + wander(0.6)
        pressure = np.where(fifth_stage, pressure - 12 * anti_ice, 28 + wander(2)) * np.where(phase, 1, 0.5)
        temperature = self.temperature + 22 * self.wear - 70 * ~fifth_stage + 45 * anti_ice + wander(3)
        chance = 0.7 if self.faulty else 0.02 + 0.3 * self.wear**2
        usable = np.flatnonzero(fifth_stage & ~anti_ice)

        def excursion(values: Floats, limit: float, direction: int, near: float, farthest: float) -> None:
            length = min(len(usable), round(np.exp(random.uniform(0, np.log(1000)))))
            span = usable[random.integers(len(usable) - length + 1) :][:length]
            depth = near * (random.uniform(0.1, 1) if random.random() < 0.4 else (farthest / near) ** random.random())
            values[span] = limit + direction * np.maximum(depth * random.normal(1, 0.05, length), 0.02)

        if random.random() < chance:
            excursion(pressure, *((_DP_HIGH, 1, 2, 20) if random.random() < 0.35 else (_DP_LOW, -1, 2, 31)))
        if random.random() < chance:
            excursion(temperature, _PCOT_HIGH, 1, 5, 45)
        for values in (pressure, temperature):
            # Most dropouts are brief. A failed sensor gives nothing all flight.
            if random.random() < 0.05:
                values[random.integers(count) :][: random.integers(1, 120)] = NO_READING
            if random.random() < 0.003:
                values[:] = NO_READING
        return pressure.round(2), temperature.round(1)


def _flight(engines: list[_Engine], cruise_seconds: int, random: np.random.Generator) -> pa.Table:
    lengths = [120, 300, 600, round(cruise_seconds * random.uniform(0.6, 1.6)), 600]
    phase = np.repeat(np.arange(len(_PHASES)), lengths)
    second, starting = np.arange(len(phase)), phase == 0
    fifth_stage = np.isin(phase, [_PHASES.index("climb"), _PHASES.index("cruise")])
    anti_ice = (np.abs(second - random.integers(len(phase))) < random.integers(30, 200)) & (random.random() < 0.3)
    valves = {
        "start_valve_1": starting & (second < 60),
        "start_valve_2": starting & (second >= 60),
        "apu_bleed": starting,
        "engine_anti_ice_1": anti_ice,
        "engine_anti_ice_2": anti_ice,
        "wing_anti_ice": anti_ice & (random.random() < 0.5),
        "isolation_valve_left": ~starting,
        "isolation_valve_right": ~starting,
    }
    columns: dict[str, Any] = {name: state.astype(np.int8) for name, state in valves.items()}
    for number, engine in enumerate(engines, 1):
        engine.age(random)
        columns[f"dp_{number}"], columns[f"pcot_{number}"] = engine.record(phase, fifth_stage, anti_ice, random)
        columns[f"stage_{number}"] = np.where(fifth_stage, 5, 9).astype(np.int8)
    return pa.table(columns)


def simulate_fleet(
    folder: Path, aircraft: int = 20, flights: int = 60, cruise_seconds: int = 2400, seed: int = 0
) -> Path:
    """Write a Parquet file for each flight of each aircraft. Returns their manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "aircraft", "date", "serial_1", "serial_2"])
        for number in range(aircraft):
            random, tail = np.random.default_rng([seed, number]), f"SIM{seed}-{number:03}"
            engines = [_Engine.draw(f"{tail}-E{position}", random) for position in (1, 2)]
            for flight in range(flights):
                name, date = f"{tail}_{flight:04}.parquet", datetime(2026, 1, 1) + timedelta(hours=9 * flight)
                parquet.write_table(_flight(engines, cruise_seconds, random), folder / name)
                writer.writerow([name, tail, date.isoformat(" ", "minutes"), *(engine.serial for engine in engines)])
    return manifest


def data_section(manifest: Path | str, parameter: str) -> dict[str, Any]:
    """The sweep file's `data` for a simulated fleet. `parameter` is `dp` or `pcot`."""
    section: dict[str, Any] = {
        "kind": "flights",
        "path": str(manifest),
        "preset": f"b737-{parameter}",
        "group": "aircraft",
        "order": "date",
        "sample_rate": 1,
        "missing": [NO_READING],
        "engines": {str(n): {parameter: f"{parameter}_{n}", "serial": f"serial_{n}"} for n in (1, 2)},
    }
    if parameter == "dp":
        section["conditions"] = {"fifth_stage": {"equals": 5}}
        for number, names in section["engines"].items():
            names["fifth_stage"] = f"stage_{number}"
    return section
