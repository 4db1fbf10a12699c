"""A trained health indicator."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.data.fleet_spec import FleetReading
from aerotune.trainables.indicators.band import trend
from aerotune.trainables.indicators.fleet import FleetProblem
from aerotune.trainables.indicators.scores import THRESHOLD
from aerotune.trainables.model import UNFAMILIAR, Model
from aerotune.trainables.preparation.scaling import far_outside

if TYPE_CHECKING:
    from aerotune.data.cycles import Cycles


class IndicatorModel(Model):
    problem: FleetProblem
    reading: FleetReading

    problem_type, reading_type = FleetProblem, FleetReading

    def tables(self, data: "Cycles") -> Iterator[dict[str, Any]]:
        scored = data.scored
        hi, latent = outputs = np.full((2, len(data)), np.nan)
        if scored.any():
            outputs[:, scored] = self.predict(data.x[scored]).T
        names, units = np.unique(data.units, return_inverse=True)
        # A cycle that broke a limit is abnormal whatever its HI, and an unscored one is never called healthy.
        abnormal = data.broke_limit | (hi < THRESHOLD)
        yield {
            "health_indicator": hi,
            "abnormal": np.where(scored | abnormal, abnormal.astype(object), None),
            "trend": trend(hi, units, np.where(names[units] == "", np.nan, data.times), self.typed_params.trend_span),
            "latent": latent,
            UNFAMILIAR: far_outside(data.x, self.state["0/scaler"], "minmax") & ~data.broke_limit,
            "reason": np.array([reason or None for reason in data.reasons], dtype=object),
        }

    def probe(self, typical: bool = False) -> State:
        low, high = self.state["0/scaler"][2:]
        return {"x": low + np.random.default_rng(0).beta(1, 3, (8, len(low))) * (high - low)}

    def answer(self, probe: State) -> Floats:
        outputs: Floats = self.predict(probe["x"])
        return outputs
