"""A fit: one model trained once, and scored. It is plain data, so it can be run or retried anywhere."""

import time
from dataclasses import dataclass, field

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.trainables.learners.base import DivergedError, Learner, Lesson, Trained
from aerotune.trainables.preparation.pipeline import Prepared
from aerotune.trainables.preparation.selection import Selection
from aerotune.trainables.recipes import Recipe
from aerotune.trainables.scoring import metrics


@dataclass(frozen=True)
class FitResult:
    trained: Trained
    preparation: State
    validation: Floats  # probabilities for the partition's validation recordings
    held_out: dict[str, float]  # scores on the selection's held-out examples, if it has any
    outlier_share: float
    seconds: float


@dataclass(frozen=True)
class Fit:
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

    def run(self, *values: object, device: str) -> FitResult:
        prepared, selection = values
        assert isinstance(prepared, Prepared) and isinstance(selection, Selection)
        start = self.start
        if not start and self.initial_seed is not None:
            start = self.learner.initial_state(prepared.shape, self.initial_seed)
        began = time.perf_counter()
        lesson = Lesson(*selection.examples(prepared), prepared.shape, self.seed, start, self.keep_optimiser, device)
        trained = self.learner.train(lesson)
        seconds = time.perf_counter() - began

        classify = self.learner.load(trained.state, prepared.shape)
        validation = metrics.mean_per_recording(classify(prepared.validation.x), prepared.validation.owners)
        if not np.isfinite(validation).all():
            raise DivergedError("its predictions are not finite")
        held_out = {}
        if len(selection.held_out):
            labels, predicted = (prepared.labels[selection.held_out], classify(prepared.train.x[selection.held_out]))
            scores = (metrics.accuracy, metrics.balanced_accuracy, metrics.log_loss)
            held_out = {score.__name__: score(labels, predicted) for score in scores}
        return FitResult(trained, prepared.state, validation, held_out, prepared.outlier_share, seconds)
