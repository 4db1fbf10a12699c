"""A method whose fits only sleep, so that a sweep of it measures the platform alone."""

import math
import time
from dataclasses import dataclass

import numpy as np
from pydantic import create_model

from aerotune.trainables.classifier import Classifier, RoundParams
from aerotune.trainables.learners.base import Learner, Trained

SETTINGS = [f"x{number}" for number in range(12)]
Params = create_model(
    "Params", __base__=RoundParams, fits=(int, 1), sleep=(float, 0), **dict.fromkeys(SETTINGS, (float, 0.5))
)


def quality(values):
    """From 0 to 1, with one best point among many local ones."""
    offsets = [values[name] - (0.2 + 0.05 * at) for at, name in enumerate(SETTINGS)]
    return math.exp(-sum(offset**2 + 0.02 * (1 - math.cos(25 * offset)) for offset in offsets))


class Constant(Learner):
    def train(self, lesson):
        return Trained({"weights": np.zeros(1113, np.float32)})

    def load(self, state, shape):
        return lambda x: np.full((len(x), shape.classes), 1 / shape.classes)


@dataclass(frozen=True)
class Sleep:
    """Returns as many weights as the yardstick's LSTM has."""

    seconds: float
    needs = ()

    def run(self, *values, device):
        time.sleep(self.seconds)
        return np.zeros(1113, np.float32)


class Idle(Classifier):
    params_type = Params

    def learner(self, params):
        return Constant()

    def plan(self, step):
        real = super().plan(step) if step.number == 1 else []
        return [*real, *[Sleep(step.params.sleep)] * (step.params.fits - len(real))]

    def combine(self, step, results):
        from aerotune.trainables.contract import Outcome

        state = super().combine(step, results[:1]).state if step.number == 1 else step.state
        return Outcome(state, {"validation_balanced_accuracy": quality(dict(step.params))}, 1, len(results), 0, [])
