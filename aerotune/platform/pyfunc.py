"""A model as MLflow's pyfunc. This file is bundled with the model, so it imports nothing else from `platform`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.pyfunc.model import PythonModel
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

from aerotune.data.recordings import Recordings
from aerotune.errors import InputError
from aerotune.trainables.model import Model


def _recording_shape(model: Model) -> tuple[int, ...]:
    if model.problem.kind == "sequences":
        return -1, model.problem.channels
    return (-1,) if model.problem.channels == 1 else (model.problem.channels, -1)


def signature(model: Model) -> ModelSignature:
    shape = (-1, *_recording_shape(model))
    inputs = [TensorSpec(np.dtype(np.float32), shape)]
    if model.problem.fault_orders:
        inputs = [
            TensorSpec(np.dtype(np.float32), shape, "x"),
            TensorSpec(np.dtype(np.float64), (-1,), "rpm"),
        ]
    outputs = [
        ColSpec("string", "prediction"),
        *(ColSpec("double", f"p_{name}") for name in model.problem.classes),
    ]
    rate = model.problem.sample_rate
    params: Any = ParamSchema([ParamSpec("sample_rate", "double", rate)]) if rate else None
    return ModelSignature(Schema(list(inputs)), Schema(list(outputs)), params)


def input_example(model: Model) -> Any:
    """The synthetic probe, so that no real recording is copied into the registry."""
    probe, problem = model.probe(), model.problem
    values = probe.values.transpose(0, 2, 1) if problem.kind == "sequences" else probe.values
    x = values.reshape(1, *_recording_shape(model))
    return {"x": x, "rpm": probe.shaft_rates * 60 * (problem.sample_rate or 1)} if problem.fault_orders else x


class Pyfunc(PythonModel):
    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self.model = Model.load(Path(context.artifacts["model"]))

    def predict(self, context: Any, model_input: np.ndarray, params: dict[str, Any] | None = None) -> Any:
        # Also a dict of arrays, but MLflow warns about any hint that it cannot make a signature from.
        named: Any = model_input if isinstance(model_input, dict) else {"x": model_input}
        x, columns = named["x"], {}
        if "rpm" in named:
            columns["rpm"] = [str(rpm) for rpm in np.ravel(named["rpm"])]
        if rate := (params or {}).get("sample_rate"):
            columns["sample_rate"] = [str(rate)] * len(x)
        sequences = self.model.problem.kind == "sequences"

        def read(row: int) -> Any:
            values = np.atleast_2d(x[row])
            return values.T if sequences else values

        recordings = Recordings(
            Path("input"), [str(row) for row in range(len(x))], columns, read, "Recording {}".format
        )
        try:
            if not len(x) or any(len(values) != len(x) for values in columns.values()):
                raise InputError("The input must hold one or more recordings, and any 'rpm' one speed for each.")
            return pd.concat(map(pd.DataFrame, self.model.tables(recordings)), ignore_index=True)
        except InputError as error:
            # MLflow's scoring server answers this with 400.
            raise MlflowException.invalid_parameter_value(str(error)) from None
