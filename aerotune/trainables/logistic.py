"""The cheap baseline that every sweep is held against: class-weighted logistic regression on log spectra."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import Field

from aerotune.arrays import Floats
from aerotune.signals.windows import cut
from aerotune.trainables.classifier import Classifier, ClassifierParams
from aerotune.trainables.contract import Problem
from aerotune.trainables.learners.estimator import EstimatorLearner
from aerotune.trainables.preparation.extractors import LogSpectrum, Windowing
from aerotune.trainables.preparation.pipeline import Preparation


class LogisticParams(ClassifierParams):
    # Both shrink to fit short recordings, so that this baseline runs on any data.
    window: int = Field(default=4096, ge=2)
    segment: int = Field(default=128, ge=2)
    c: float = Field(default=0.1, gt=0)


@dataclass(frozen=True)
class _Spectrum(LogSpectrum):
    """A recording shorter than the window is one window."""

    @property
    def samples_needed(self) -> int:
        return self.segment

    def windows(self, values: Floats) -> Floats:
        length = min(self.windowing.length, values.shape[-1])
        return cut(values, length, length)


def _build(params: LogisticParams, seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=params.c, class_weight="balanced", max_iter=200)


class Logistic(Classifier[LogisticParams]):
    params_type = LogisticParams
    uses_gpu = False
    baselines = ()

    def preparation(self, params: LogisticParams, problem: Problem) -> Preparation:
        if problem.kind == "sequences":
            return Preparation()
        segment = min(params.segment, params.window, problem.length)
        return Preparation((_Spectrum(Windowing(params.window), segment),), sequence_length=1)

    def learner(self, params: LogisticParams) -> EstimatorLearner:
        return EstimatorLearner(partial(_build, params))

    def unused(self, problem: Problem) -> Iterable[str]:
        return ("window", "segment") if problem.kind == "sequences" else ()
