"""The ensemble paper's baselines: single models on the same frames."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from aerotune.arrays import Floats, State
from aerotune.trainables.bilstm.frames import FrameParams, OnFrames
from aerotune.trainables.bilstm.method import FrameNetworkParams
from aerotune.trainables.classifier import RoundParams
from aerotune.trainables.learners.base import Learner, Lesson, Shape, Trained
from aerotune.trainables.learners.estimator import EstimatorLearner
from aerotune.trainables.recurrent.architecture import Architecture
from aerotune.trainables.recurrent.learner import RecurrentLearner


class SingleNetworkParams(FrameNetworkParams, RoundParams):
    pass


class Lstm(OnFrames[SingleNetworkParams]):
    params_type = SingleNetworkParams
    architecture: ClassVar[Architecture] = Architecture()

    def learner(self, params: SingleNetworkParams) -> RecurrentLearner:
        return RecurrentLearner(params, self.architecture)


class PlainBiLstm(Lstm):
    architecture = Architecture(directions=2)


class GeneticBiLstm(PlainBiLstm):
    sampler = "genetic"


class Gru(Lstm):
    architecture = Architecture(cell="gru")


class AttentionLstm(Lstm):
    architecture = Architecture(attention=True)


class CnnLstm(Lstm):
    architecture = Architecture(convolution=True)


class SvmParams(FrameParams):
    c: float = Field(default=1, gt=0)


def _svm(params: SvmParams, seed: int) -> Any:
    from sklearn.svm import SVC

    return SVC(C=params.c, class_weight="balanced")


class Svm(OnFrames[SvmParams]):
    params_type = SvmParams
    uses_gpu = False

    def learner(self, params: SvmParams) -> EstimatorLearner:
        return EstimatorLearner(partial(_svm, params))


class ElmParams(FrameParams):
    hidden: int = Field(default=500, ge=1, le=20_000)
    ridge: float = Field(default=1, gt=0)


@dataclass(frozen=True)
class ElmLearner(Learner):
    """An extreme learning machine: a random tanh layer, and a class-weighted ridge regression on it."""

    params: ElmParams

    def train(self, lesson: Lesson) -> Trained:
        from sklearn.linear_model import Ridge
        from sklearn.utils.class_weight import compute_sample_weight

        random, inputs = np.random.default_rng(lesson.seed), lesson.x[0].size
        state: State = {
            "projection": random.standard_normal((inputs, self.params.hidden), np.float32) / np.float32(inputs**0.5),
            "offsets": random.standard_normal(self.params.hidden, np.float32),
        }
        targets = 2 * np.eye(lesson.shape.classes)[lesson.y] - 1
        weights = compute_sample_weight("balanced", lesson.y)
        ridge = Ridge(self.params.ridge).fit(self._hidden(state, lesson.x).astype(float), targets, weights)
        return Trained(state | {"readout": ridge.coef_, "intercepts": ridge.intercept_})

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        from scipy.special import softmax

        return lambda x: np.asarray(softmax(self._hidden(state, x) @ state["readout"].T + state["intercepts"], axis=1))

    @staticmethod
    def _hidden(state: State, x: Floats) -> Floats:
        hidden: Floats = np.tanh(x.reshape(len(x), -1) @ state["projection"] + state["offsets"])
        return hidden


class Elm(OnFrames[ElmParams]):
    params_type = ElmParams
    uses_gpu = False

    def learner(self, params: ElmParams) -> ElmLearner:
        return ElmLearner(params)
