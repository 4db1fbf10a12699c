"""Simulated vibration of rolling bearings, after McFadden and Smith (1984).

A fault strikes at its characteristic frequency, with some slip, and each strike rings a structural
resonance. An inner-race fault passes through the load zone once a turn, and a ball fault once per turn
of the cage, which modulates their strikes. All of that lies under shaft harmonics, a gear tone, noise
and stray knocks. Bearings differ in resonance, damping, severity, balance and sensor gain.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aerotune.arrays import Floats

SAMPLE_RATE = 12_000
CONDITIONS = ("healthy", "inner", "outer", "ball")

# A 6205 deep-groove bearing.
_BALLS, _BALL_TO_PITCH = 9, 7.94 / 39.04
_CAGE_ORDER = (1 - _BALL_TO_PITCH) / 2
FAULT_ORDERS = {
    "inner": _BALLS * (1 - _CAGE_ORDER),
    "outer": _BALLS * _CAGE_ORDER,
    "ball": (1 - _BALL_TO_PITCH**2) / _BALL_TO_PITCH,
}
_MODULATION = {"inner": (1.0, 0.8), "outer": (0.0, 0.0), "ball": (_CAGE_ORDER, 0.6)}  # order, depth
_GEAR_TEETH = 23


@dataclass(frozen=True)
class Bearing:
    condition: str
    resonance_hz: float
    damping: float
    severity: float
    harmonics: Floats
    noise: float
    gain: float

    @classmethod
    def draw(cls, condition: str, random: np.random.Generator) -> "Bearing":
        return cls(
            condition,
            resonance_hz=random.uniform(2600, 4200),
            damping=random.uniform(0.03, 0.07),
            severity=random.lognormal(np.log(2.2), 0.3),
            harmonics=random.lognormal(np.log([0.6, 0.3, 0.15, 0.4]), 0.4),
            noise=random.uniform(0.35, 0.6),
            gain=random.lognormal(0, 0.2),
        )

    def record(self, rpm: float, samples: int, random: np.random.Generator) -> Floats:
        seconds = np.arange(samples) / SAMPLE_RATE
        wander = 1 + 0.003 * np.sin(2 * np.pi * (random.uniform(0.2, 0.6) * seconds + random.random()))
        turns = np.cumsum(wander) * rpm / 60 / SAMPLE_RATE
        orders = np.array([[1], [2], [3], [_GEAR_TEETH]])
        tones = self.harmonics @ np.sin(2 * np.pi * (orders * turns + random.random((len(orders), 1))))

        forces = random.normal(0, 0.06, samples)
        knocks = random.integers(samples, size=random.poisson(3 * seconds[-1]))
        forces[knocks] += random.normal(0, 2, len(knocks))
        if self.condition in FAULT_ORDERS:
            count = int(turns[-1] * FAULT_ORDERS[self.condition])
            at_turn = (np.cumsum(random.normal(1, 0.012, count)) - random.random()) / FAULT_ORDERS[self.condition]
            order, depth = _MODULATION[self.condition]
            load = 1 + depth * np.cos(2 * np.pi * (order * at_turn + random.random()))
            strength = self.severity * rpm / 1800 * load * random.lognormal(0, 0.2, count)
            forces[np.searchsorted(turns, at_turn).clip(max=samples - 1)] += strength

        phase = 2 * np.pi * self.resonance_hz * seconds[:128]
        ringing = np.convolve(forces, np.exp(-self.damping * phase) * np.sin(phase))[:samples]
        signal: Floats = self.gain * (tones + ringing + random.normal(0, self.noise, samples))
        return signal.astype(np.float32)


def simulate_bearings(
    folder: Path,
    bearings: int = 48,
    recordings: int = 2,
    seconds: float = 2.0,
    seed: int = 0,
    conditions: tuple[str, ...] = CONDITIONS,
) -> Path:
    """Write simulated recordings of each bearing, at different speeds, and return their manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "bearing", "rpm", "sample_rate"])
        for number in range(bearings):
            random = np.random.default_rng([seed, number])
            bearing = Bearing.draw(conditions[number % len(conditions)], random)
            for take in range(recordings):
                name, rpm = f"bearing{number:03}_{take}.npy", int(random.integers(1500, 2100))
                np.save(folder / name, bearing.record(rpm, round(seconds * SAMPLE_RATE), random))
                writer.writerow([name, bearing.condition, number, rpm, SAMPLE_RATE])
    return manifest
