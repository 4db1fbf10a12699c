"""A trained model that stands alone: its settings, its weights, and a probe that proves them on load."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from safetensors import numpy as safetensors

from aerotune.arrays import Floats, State
from aerotune.data.dataset import RATE_TOLERANCE, at_rate
from aerotune.data.recordings import Block, Recordings, blocks_of
from aerotune.data.spec import Reading
from aerotune.data.text import column_key
from aerotune.errors import AerotuneError, InputError, listed
from aerotune.trainables.catalogue import find_method
from aerotune.trainables.contract import WORKING, Method, Prediction, Predictor, Problem

FORMAT = 1
SPEC_FILE, _WEIGHTS_FILE, _PROBE_FILE = "model.json", "weights.safetensors", "probe.safetensors"
_PROBE_TOLERANCE = 1e-2


def to_bytes(state: State) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides.
    return safetensors.save({name: np.asarray(values, order="C") for name, values in state.items()})


def from_bytes(stored: bytes) -> State:
    return safetensors.load(stored)


@dataclass(frozen=True)
class Model:
    method_name: str
    params: dict[str, Any]
    problem: Problem
    reading: Reading
    sample_rates: tuple[float, ...]  # of the training recordings; the problem's is the lowest
    partitions: tuple[int, ...]
    state: State

    @cached_property
    def method(self) -> Method[Any]:
        return find_method(self.method_name)

    @cached_property
    def typed_params(self) -> Any:
        return self.method.params_type(**self.params)

    @cached_property
    def samples_needed(self) -> int:
        return self.method.samples_needed(self.typed_params, self.problem)

    @cached_property
    def _predictor(self) -> Predictor:
        return self.method.predictor(self.typed_params, self.problem, self.state, self.partitions)

    def predict(self, blocks: Sequence[Block]) -> Prediction:
        return self._predictor(blocks)

    def tables(self, recordings: Recordings) -> Iterator[dict[str, Any]]:
        """Columns of predictions, in order, holding one block of recordings in memory at a time.

        `aerotune predict` calls this on the code that an earlier release bundled, so its terms must last.
        """
        rates = self._rates(recordings)
        rpm = self._speeds(recordings) if self.problem.fault_orders else None

        def checked(row: int) -> tuple[Floats, float]:
            values, shaft_rate = at_rate(recordings.load(row), row, rates, rpm, self.problem.sample_rate)
            self._require_fit(values, recordings.place(row))
            return values, shaft_rate

        classes = np.array(self.problem.classes, dtype=object)
        for block in blocks_of(map(checked, range(len(recordings)))):
            probabilities = self.predict([block]).probabilities.astype(float)
            columns = {f"p_{name}": probabilities[:, label] for label, name in enumerate(classes)}
            yield {"prediction": classes[probabilities.argmax(axis=1)]} | columns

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
        if not self.sample_rates:
            return None
        rates, known = (
            self._stated(recordings, "sample_rate"),
            listed(f"{rate:g}" for rate in self.sample_rates),
        )
        if rates is None:
            if len(self.sample_rates) > 1:
                raise InputError(
                    f"{recordings.source} gives no sample rate, and the model takes several: {known}. "
                    "Add a 'sample_rate' column, or pass --sample-rate."
                )
            return None
        wrong = np.abs(rates[:, None] / self.sample_rates - 1).min(axis=1) > RATE_TOLERANCE
        if wrong.any():
            raise InputError(
                f"{recordings.place(int(wrong.argmax()))} has a sample rate of {rates[wrong.argmax()]:g}, "
                f"but the model was trained on {known}. Resample it, or train on recordings at its rate."
            )
        return rates

    def only(self, partition: int) -> "Model":
        """The part of the model that has never seen this partition's validation rows."""
        return replace(self, partitions=(partition,))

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

    def probe(self) -> Block:
        """A synthetic recording, in the range of the training data, that holds none of it."""
        length = max(self.samples_needed, min(self.problem.length, 4 * self.samples_needed + 1024))
        low, high = self.state.get("0/preparation/signal_range", np.array([[-1.0], [1.0]]))[..., None]
        noise = np.random.default_rng(0).beta(8, 8, (1, self.problem.channels, length))
        return Block((low + noise * (high - low)).astype(np.float32), np.array([0.0025]))

    def spec(self) -> dict[str, Any]:
        """Everything but the weights, as JSON values."""
        return {
            "format": FORMAT,
            "method": self.method_name,
            "params": self.params,
            "problem": asdict(self.problem),
            "reading": self.reading.model_dump(),
            "sample_rates": self.sample_rates,
            "partitions": self.partitions,
        }

    @classmethod
    def from_spec(cls, spec: dict[str, Any], state: State) -> "Model":
        problem, reading = TypeAdapter(Problem).validate_python(spec["problem"]), Reading(**spec["reading"])
        return cls(
            spec["method"],
            spec["params"],
            problem,
            reading,
            tuple(spec["sample_rates"]),
            tuple(spec["partitions"]),
            state,
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SPEC_FILE).write_text(json.dumps(self.spec(), indent=2), encoding="utf-8")
        weights = {name: values for name, values in self.state.items() if WORKING not in name.split("/")}
        (folder / _WEIGHTS_FILE).write_bytes(to_bytes(weights))
        probe = self.probe()
        expected = self.predict([probe]).probabilities
        (folder / _PROBE_FILE).write_bytes(to_bytes(asdict(probe) | {"expected": expected}))

    @classmethod
    def load(cls, folder: Path) -> "Model":
        spec = json.loads((folder / SPEC_FILE).read_text(encoding="utf-8"))
        if spec["format"] > FORMAT:
            raise AerotuneError(f"The model in {folder} has format {spec['format']}. Upgrade aerotune to read it.")
        model = cls.from_spec(spec, from_bytes((folder / _WEIGHTS_FILE).read_bytes()))
        probe = from_bytes((folder / _PROBE_FILE).read_bytes())
        found = model.predict([Block(probe["values"], probe["shaft_rates"])]).probabilities
        if not np.allclose(found, probe["expected"], rtol=0, atol=_PROBE_TOLERANCE):
            raise AerotuneError(
                f"The model in {folder} no longer gives the outputs that it was saved with. Its files are damaged, "
                "or a library has changed: install the versions in its requirements.txt."
            )
        return model
