"""A health indicator's fit: a learner on a partition's scaled cycles, and the band of its normal ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aerotune.arrays import Floats, State, nest
from aerotune.trainables.fits import Examples, TrainingJob
from aerotune.trainables.indicators.band import fit_band, health
from aerotune.trainables.indicators.fleet import FleetDevelopment, FleetProblem, History
from aerotune.trainables.learners.base import DivergedError, Learner, Shape, Trained
from aerotune.trainables.preparation.scaling import Scaling, fit_scaler, scale
from aerotune.trainables.recipes import Recipe


def scaled(x: Floats, scaler: Floats, scaling: Scaling) -> Floats:
    """A cycle worse than any in training must score worse, also in a feature that never varied there."""
    known = np.where(np.isfinite(scaler), scaler, np.maximum(np.abs(scaler[0]), 1))
    return scale(x, known, scaling, extrapolate=True).astype(np.float32)


@dataclass(frozen=True)
class PreparedCycles:
    problem: FleetProblem
    scaler: Floats
    train: Floats
    history: History  # of the training cycles
    validation: Floats


def prepare_cycles(scaling: Scaling, partition: int, data: FleetDevelopment) -> PreparedCycles:
    rows = data.partitions[partition]
    scaler = fit_scaler(data.x[rows.train], scaling)
    train, validation = (scaled(data.x[part], scaler, scaling) for part in (rows.train, rows.validation))
    return PreparedCycles(data.problem, scaler, train, data.history.take(rows.train), validation)


@dataclass(frozen=True)
class IndicatorResult:
    trained: Trained  # whose state also holds the scaler and the band
    validation: Floats  # [cycles, 2]: the HI and the reconstruction error
    seconds: float


@dataclass(frozen=True)
class IndicatorFit(TrainingJob):
    learner: Learner
    prepared: Recipe
    false_alarm_rate: float
    seed: int
    start: State
    keep_optimiser: bool = True

    @property
    def needs(self) -> tuple[Recipe, ...]:
        return (self.prepared,)

    def shape(self, values: Sequence[Any]) -> Shape:
        return Shape(1, values[0].train.shape[1], 0)

    def examples(self, values: Sequence[Any]) -> Examples:
        [cycles] = values
        # Copies, since the shared arrays are read-only and a user's learner may work in place.
        queries = [cycles.train.copy(), cycles.validation.copy()]
        return Examples(cycles.train.copy(), np.zeros(len(cycles.train), int), queries)

    def result(
        self, values: Sequence[Any], trained: Trained, answers: Sequence[Floats], seconds: float
    ) -> IndicatorResult:
        [cycles], (train, validation) = values, (np.asarray(each, float) for each in answers)
        if not (np.isfinite(train).all() and np.isfinite(validation).all()):
            raise DivergedError("its outputs are not finite")
        band = fit_band(train[:, 0], cycles.history, cycles.problem, self.false_alarm_rate)
        state = {"scaler": cycles.scaler} | nest("learner", trained.state) | nest("band", band)
        scored = np.column_stack([health(validation[:, 0], band), validation[:, 1]])
        return IndicatorResult(Trained(state, trained.optimizer_steps, trained.losses), scored, seconds)
