"""A model as MLflow's pyfunc. This file is bundled with the model, so it imports nothing else from `platform`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.pyfunc.model import PythonModel
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from aerotune.data.recordings import Recordings
from aerotune.errors import InputError
from aerotune.trainables.model import UNFAMILIAR, Model


@dataclass(frozen=True)
class Interface(ABC):
    model: Model

    @abstractmethod
    def signature(self) -> ModelSignature: ...

    @abstractmethod
    def example(self) -> Any:
        """A request that works as it stands. It is synthetic, so that no real data is copied into the registry."""

    @abstractmethod
    def predict(self, request: Any, params: dict[str, Any]) -> pd.DataFrame: ...


class _Recordings(Interface):
    """Takes a float32 array of raw recordings, with `rpm` beside it where the features need that."""

    @property
    def _shape(self) -> tuple[int, ...]:
        problem = self.model.problem
        if problem.kind == "sequences":
            return -1, problem.channels
        return (-1,) if problem.channels == 1 else (problem.channels, -1)

    def signature(self) -> ModelSignature:
        problem, shape = self.model.problem, (-1, *self._shape)
        inputs = [TensorSpec(np.dtype(np.float32), shape)]
        if problem.fault_orders:
            inputs = [TensorSpec(np.dtype(np.float32), shape, "x"), TensorSpec(np.dtype(np.float64), (-1,), "rpm")]
        outputs = [ColSpec("string", "prediction"), *(ColSpec("double", f"p_{name}") for name in problem.classes)]
        params: Any = (
            ParamSchema([ParamSpec("sample_rate", "double", problem.sample_rate)]) if problem.sample_rate else None
        )
        return ModelSignature(Schema(list(inputs)), Schema(list(outputs)), params)

    def example(self) -> Any:
        probe, problem = self.model.probe(), self.model.problem
        values = probe["values"].transpose(0, 2, 1) if problem.kind == "sequences" else probe["values"]
        x = values.reshape(1, *self._shape)
        return {"x": x, "rpm": probe["shaft_rates"] * 60 * problem.sample_rate} if problem.fault_orders else x

    def predict(self, request: Any, params: dict[str, Any]) -> pd.DataFrame:
        named = request if isinstance(request, dict) else {"x": request}
        x, columns = named["x"], {}
        if "rpm" in named:
            columns["rpm"] = [str(rpm) for rpm in np.ravel(named["rpm"])]
        if "sample_rate" in params:
            columns["sample_rate"] = [str(params["sample_rate"])] * len(x)
        if not len(x) or any(len(values) != len(x) for values in columns.values()):
            raise InputError("The input must hold one or more recordings, and any 'rpm' one speed for each.")

        def read(row: int) -> Any:
            values = np.atleast_2d(x[row])
            return values.T if self.model.problem.kind == "sequences" else values

        recordings = Recordings(
            Path("The input"), [str(row) for row in range(len(x))], columns, read, place="Recording {}".format
        )
        return pd.concat(map(pd.DataFrame, self.model.tables(recordings)), ignore_index=True)


class _Fleet(Interface):
    """Takes a table: a row for each cycle, or the raw rows of one or more flights."""

    def _columns(self) -> tuple[list[str], list[str]]:
        """Those that a request must have, and those that it may, as the sweep file spelt them."""
        reading = self.model.reading
        optional = [*reading.group, reading.order, reading.id or "id"]
        if reading.kind == "cycles":
            required = [*reading.features, *(limit.column for limit in reading.limits)]
        else:
            from aerotune.data.flight_files import signal_columns

            required = [
                *signal_columns(reading),
                *([] if reading.sample_rate and not reading.time else [reading.time or "time"]),
            ]
            optional += [
                reading.flight or "flight",
                *(reading.column_of("serial", engine) for engine in reading.engines or [""]),
            ]
        return list(dict.fromkeys(required)), [
            name for name in dict.fromkeys(optional) if name and name not in required
        ]

    def signature(self) -> ModelSignature:
        required, optional = self._columns()
        # Declared as doubles, MLflow would refuse the integer columns that valves and counts come as.
        inputs = [ColSpec(AnyType(), name, required=name in required) for name in (*required, *optional)]
        kinds = {
            "id": "string",
            "health_indicator": "double",
            "abnormal": "boolean",
            "trend": "double",
            "latent": "double",
            "reason": "string",
        }
        return ModelSignature(
            Schema(list(inputs)), Schema([ColSpec(kind, name, required=name == "id") for name, kind in kinds.items()])
        )

    def example(self) -> Any:
        reading, x = self.model.reading, self.model.probe()["x"][:2].astype(float)
        columns: dict[str, Any] = {name: [0.0, 1.0] for name in self._columns()[0]}
        if reading.kind == "cycles":
            return pd.DataFrame(columns | dict(zip(reading.features, x.T, strict=True)))
        from aerotune.data.units import conversion

        factor, offset = conversion(reading.unit if reading.recorded_unit else None, reading.recorded_unit)
        for engine in reading.engines or [""]:
            columns[reading.column_of(reading.parameter, engine)] = x[:, 0] * factor + offset
            bits: dict[str, float] = {}
            for name, test in reading.conditions.items():
                column, value = reading.column_of(test.column or name, engine), test.passing_value()
                if test.bit is not None:
                    value = bits[column] = bits.get(column, 0) + float(value) * 2**test.bit
                columns[column] = [value] * len(x)
        return pd.DataFrame(columns)

    def predict(self, request: Any, params: dict[str, Any]) -> pd.DataFrame:
        from aerotune.data.columnar import columnar_of
        from aerotune.data.cycles import read_cycles
        from aerotune.signals.flight_cycles import cycles_of_table

        reading, table = self.model.reading, columnar_of(request)
        cycles = read_cycles(table, reading, False) if reading.kind == "cycles" else cycles_of_table(table, reading)
        [columns] = self.model.tables(cycles)
        found = pd.DataFrame({"id": cycles.rows.ids} | columns)
        # The scoring server would write NaN, which is not JSON.
        return found.assign(
            **{
                name: found[name].astype(object).where(found[name].notna(), None)
                for name in found
                if found[name].hasnans
            }
        )


def interface_of(model: Model) -> Interface:
    return _Recordings(model) if hasattr(model.problem, "classes") else _Fleet(model)


class Pyfunc(PythonModel):
    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self.interface = interface_of(Model.load(Path(context.artifacts["model"])))

    # The input can be other things too, but MLflow warns about any hint that it cannot make a signature from.
    def predict(self, context: Any, model_input: np.ndarray, params: dict[str, Any] | None = None) -> Any:
        try:
            return self.interface.predict(model_input, params or {}).drop(columns=UNFAMILIAR)
        except InputError as error:
            # MLflow's scoring server answers this with 400.
            raise MlflowException.invalid_parameter_value(str(error)) from None
