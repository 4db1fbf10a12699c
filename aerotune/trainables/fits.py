"""A fit: one model trained once, and scored. It is plain data, so it can be run or retried anywhere."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aerotune.arrays import Floats, Ints, State
from aerotune.trainables.learners.base import DivergedError, Learner, Lesson, Shape, Trained
from aerotune.trainables.recipes import Recipe
from aerotune.trainables.scoring import metrics


class Examples(NamedTuple):
    x: Floats
    y: Ints
    queries: Sequence[Floats]  # sets of examples that the trained model is asked about


class TrainingJob(ABC):
    """A job in parts, so that a GPU can train many together. `values` are those of `needs`."""

    learner: Learner
    seed: int
    start: State
    keep_optimiser: bool

    @property
    @abstractmethod
    def needs(self) -> tuple[Recipe, ...]: ...

    @abstractmethod
    def shape(self, values: Sequence[Any]) -> Shape: ...

    @abstractmethod
    def examples(self, values: Sequence[Any]) -> Examples:
        """They depend on nothing but `values`, so jobs with the same needs can share them."""

    @abstractmethod
    def result(self, values: Sequence[Any], trained: Trained, answers: Sequence[Floats], seconds: float) -> Any: ...

    def first_state(self, shape: Shape) -> State:
        return self.start

    def run(self, *values: Any, device: str) -> Any:
        shape, began = self.shape(values), time.perf_counter()
        x, y, queries = self.examples(values)
        trained = self.learner.train(
            Lesson(x, y, shape, self.seed, self.first_state(shape), self.keep_optimiser, device)
        )
        seconds = time.perf_counter() - began
        answer = self.learner.load(trained.state, shape)
        return self.result(values, trained, [*map(answer, queries)], seconds)


@dataclass(frozen=True)
class FitResult:
    trained: Trained
    preparation: State
    validation: Floats  # probabilities for the partition's validation recordings
    held_out: dict[str, float]  # scores on the selection's held-out examples, if it has any
    outlier_share: float
    seconds: float


@dataclass(frozen=True)
class Fit(TrainingJob):
    """A classifier's fit."""

    learner: Learner
    prepared: Recipe
    selection: Recipe
    seed: int
    start: State = field(default_factory=dict)
    # Without a `start`, fits that share this seed begin from the same new weights.
    initial_seed: int | None = None
    keep_optimiser: bool = False

    @property
    def needs(self) -> tuple[Recipe, ...]:
        return self.prepared, self.selection

    def shape(self, values: Sequence[Any]) -> Shape:
        shape: Shape = values[0].shape
        return shape

    def examples(self, values: Sequence[Any]) -> Examples:
        prepared, selection = values
        held_out = [prepared.train.x[selection.held_out]] if len(selection.held_out) else []
        x, y = selection.examples(prepared)
        return Examples(x, y, [prepared.validation.x, *held_out])

    def first_state(self, shape: Shape) -> State:
        if self.start or self.initial_seed is None:
            return self.start
        return self.learner.initial_state(shape, self.initial_seed)

    def result(self, values: Sequence[Any], trained: Trained, answers: Sequence[Floats], seconds: float) -> FitResult:
        prepared, selection = values
        validation = metrics.mean_per_recording(answers[0], prepared.validation.owners)
        if not np.isfinite(validation).all():
            raise DivergedError("its predictions are not finite")
        held_out = {}
        if len(selection.held_out):
            labels = prepared.labels[selection.held_out]
            scores = (metrics.accuracy, metrics.balanced_accuracy, metrics.log_loss)
            held_out = {score.__name__: score(labels, answers[1]) for score in scores}
        return FitResult(trained, prepared.state, validation, held_out, prepared.outlier_share, seconds)
