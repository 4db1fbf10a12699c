"""A trained classifier, and what it asks of new recordings."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.data.dataset import RATE_TOLERANCE, at_rate
from aerotune.data.recordings import Block, Recordings, blocks_of
from aerotune.data.spec import Reading
from aerotune.data.text import column_key
from aerotune.errors import InputError, listed
from aerotune.trainables.contract import Problem
from aerotune.trainables.model import UNFAMILIAR, Model


class ClassifierModel(Model):
    problem: Problem
    reading: Reading

    problem_type, reading_type = Problem, Reading

    @cached_property
    def samples_needed(self) -> int:
        return int(self.method.samples_needed(self.typed_params, self.problem))

    def tables(self, data: Recordings) -> Iterator[dict[str, Any]]:
        recordings = data
        rates = self._rates(recordings)
        rpm = self._speeds(recordings) if self.problem.fault_orders else None

        def checked(row: int) -> tuple[Floats, float]:
            values, shaft_rate = at_rate(recordings.load(row), row, rates, rpm, self.problem.sample_rate)
            self._require_fit(values, recordings.place(row))
            return values, shaft_rate

        classes = np.array(self.problem.classes, dtype=object)
        for block in blocks_of(map(checked, range(len(recordings)))):
            prediction = self.predict([block])
            probabilities = prediction.probabilities.astype(float)
            columns = {f"p_{name}": probabilities[:, label] for label, name in enumerate(classes)}
            yield {"prediction": classes[probabilities.argmax(axis=1)]} | columns | {UNFAMILIAR: prediction.unfamiliar}

    def _stated(self, recordings: Recordings, setting: str) -> Floats | None:
        """A number per recording: from its column if the new data has one, else the sweep file's constant."""
        given = getattr(self.reading, setting)
        for column in (setting, given):
            if isinstance(column, str) and column_key(column) in recordings.columns:
                return recordings.numbers(column, setting)
        return recordings.numbers(given, setting) if isinstance(given, float) else None

    def _speeds(self, recordings: Recordings) -> Floats:
        if (rpm := self._stated(recordings, "rpm")) is None:
            raise InputError(
                f"{recordings.source} gives no shaft speed, which this model needs. Add an 'rpm' column, or pass --rpm."
            )
        return rpm

    def _rates(self, recordings: Recordings) -> Floats | None:
        if not self.problem.sample_rates:
            return None
        rates, known = (
            self._stated(recordings, "sample_rate"),
            listed(f"{rate:g}" for rate in self.problem.sample_rates),
        )
        if rates is None:
            if len(self.problem.sample_rates) > 1:
                raise InputError(
                    f"{recordings.source} gives no sample rate, and the model takes several: {known}. "
                    "Add a 'sample_rate' column, or pass --sample-rate."
                )
            return None
        wrong = np.abs(rates[:, None] / self.problem.sample_rates - 1).min(axis=1) > RATE_TOLERANCE
        if wrong.any():
            raise InputError(
                f"{recordings.place(int(wrong.argmax()))} has a sample rate of {rates[wrong.argmax()]:g}, "
                f"but the model was trained on {known}. Resample it, or train on recordings at its rate."
            )
        return rates

    def _require_fit(self, values: Floats, place: str) -> None:
        """Refuse a recording [channels, length] that this model cannot read."""
        channels, samples = ("channels", "samples") if self.problem.kind == "signals" else ("features", "steps")
        if len(values) != self.problem.channels:
            raise InputError(
                f"{place} has {len(values)} {channels}, but the model takes {self.problem.channels}. "
                f"Give it the {channels} that it was trained on."
            )
        if values.shape[1] < self.samples_needed:
            raise InputError(
                f"{place} has {values.shape[1]} {samples}, fewer than the model's window of {self.samples_needed}. "
                "Give it a longer recording."
            )

    def probe(self, typical: bool = False) -> State:
        length = max(
            self.samples_needed,
            self.problem.length if typical else min(self.problem.length, 4 * self.samples_needed + 1024),
        )
        low, high = self.state.get("0/preparation/signal_range", np.array([[-1.0], [1.0]]))[..., None]
        noise = np.random.default_rng(0).beta(8, 8, (1, self.problem.channels, length))
        return {"values": (low + noise * (high - low)).astype(np.float32), "shaft_rates": np.array([0.0025])}

    def answer(self, probe: State) -> Floats:
        probabilities: Floats = self.predict([Block(probe["values"], probe["shaft_rates"])]).probabilities
        return probabilities
