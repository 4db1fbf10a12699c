"""A trained model that stands alone: its settings, its weights, and a probe that proves them on load."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import TypeAdapter

from aerotune.arrays import Floats, State, from_bytes, to_bytes
from aerotune.errors import AerotuneError
from aerotune.trainables.catalogue import find_method
from aerotune.trainables.learners.base import WORKING

FORMAT = 1
SPEC_FILE, WEIGHTS_FILE, _PROBE_FILE = "model.json", "weights.safetensors", "probe.safetensors"
# A column of `tables` that is not shown, but warned about.
UNFAMILIAR = "_unfamiliar"
_PROBE_TOLERANCE = 1e-2


@dataclass(frozen=True)
class Model(ABC):
    method_name: str
    params: dict[str, Any]
    problem: Any
    reading: Any
    partitions: tuple[int, ...]
    state: State

    problem_type: ClassVar[type]
    reading_type: ClassVar[type]

    @abstractmethod
    def tables(self, data: Any) -> Iterator[dict[str, Any]]:
        """Columns of predictions for recordings or cycles, in their order, a part at a time.

        `aerotune predict` calls this on the code that an earlier release bundled, so its terms must last.
        """

    @abstractmethod
    def probe(self, typical: bool = False) -> State:
        """Synthetic input in the range of the training data. It is kept short, unless it must be `typical`."""

    @abstractmethod
    def answer(self, probe: State) -> Floats: ...

    @cached_property
    def method(self) -> Any:
        return find_method(self.method_name)

    @cached_property
    def typed_params(self) -> Any:
        return self.method.params_type(**self.params)

    @cached_property
    def predict(self) -> Any:
        return self.method.predictor(self.typed_params, self.problem, self.state, self.partitions)

    @property
    def weights(self) -> State:
        """The state, less what only further training needs."""
        return {name: values for name, values in self.state.items() if WORKING not in name.split("/")}

    def only(self, partition: int) -> Self:
        """The part of the model that has never seen this partition's validation rows."""
        return replace(self, partitions=(partition,))

    def spec(self) -> dict[str, Any]:
        """Everything but the weights, as JSON values."""
        return {
            "format": FORMAT,
            "method": self.method_name,
            "params": self.params,
            "problem": asdict(self.problem),
            "reading": self.reading.model_dump(),
            "partitions": self.partitions,
        }

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SPEC_FILE).write_text(json.dumps(self.spec(), indent=2), encoding="utf-8")
        (folder / WEIGHTS_FILE).write_bytes(to_bytes(self.weights))
        probe = self.probe()
        (folder / _PROBE_FILE).write_bytes(to_bytes(probe | {"expected": self.answer(probe)}))

    @staticmethod
    def from_spec(spec: dict[str, Any], state: State) -> "Model":
        kind: type[Model] = find_method(spec["method"]).model_type()
        problem: Any = TypeAdapter(kind.problem_type).validate_python(spec["problem"])
        return kind(
            spec["method"],
            spec["params"],
            problem,
            kind.reading_type(**spec["reading"]),
            tuple(spec["partitions"]),
            state,
        )

    @staticmethod
    def load(folder: Path) -> "Model":
        try:
            spec = json.loads((folder / SPEC_FILE).read_text(encoding="utf-8"))
            weights, probe = (from_bytes((folder / name).read_bytes()) for name in (WEIGHTS_FILE, _PROBE_FILE))
        except Exception as error:
            raise AerotuneError(
                f"The model in {folder} is damaged: {error}. Restore it, or promote its sweep again."
            ) from None
        if spec["format"] > FORMAT:
            raise AerotuneError(f"The model in {folder} has format {spec['format']}. Upgrade aerotune to read it.")
        model = Model.from_spec(spec, weights)
        if not np.allclose(model.answer(probe), probe["expected"], rtol=0, atol=_PROBE_TOLERANCE):
            raise AerotuneError(
                f"The model in {folder} no longer gives the outputs that it was saved with. Its files are damaged, "
                "or a library has changed: install the versions in its requirements.txt."
            )
        return model
