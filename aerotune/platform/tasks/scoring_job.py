"""Prediction as a job for the pool, by the same code and weights as a registered model's."""

from dataclasses import dataclass

import numpy as np

from aerotune.arrays import Ints
from aerotune.data.recordings import Block
from aerotune.trainables.contract import Prediction
from aerotune.trainables.model import Model
from aerotune.trainables.recipes import Recipe


@dataclass(frozen=True)
class Predict:
    model: Model
    chunk: Recipe
    picks: Ints  # the chunk's recordings to predict, in rising order

    @property
    def needs(self) -> tuple[Recipe, ...]:
        return (self.chunk,)

    def run(self, *values: list[Block], device: str) -> Prediction:
        picked, first = [], 0
        for block in values[0]:
            own = np.isin(np.arange(len(block.values)) + first, self.picks)
            first += len(block.values)
            if own.any():
                picked.append(block if own.all() else Block(block.values[own], block.shaft_rates[own]))
        prediction: Prediction = self.model.predict(picked)
        return prediction
