"""Recursive weights initialisation, around any learner that can start from given weights."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from pydantic import Field

from aerotune.arrays import under
from aerotune.trainables.classifier import Classifier, RoundParams, outcome, pooled, state_of
from aerotune.trainables.contract import Outcome, Step
from aerotune.trainables.exhibits import Plot, Series
from aerotune.trainables.fits import Fit, FitResult
from aerotune.trainables.recipes import recipe
from aerotune.trainables.rwi_lstm.folds import select_fold


class RwiParams(RoundParams):
    rounds: int = Field(default=40, ge=1, le=10_000)
    folds: int = Field(default=3, ge=2, le=100)


P = TypeVar("P", bound=RwiParams)


class RwiRounds(Classifier[P]):
    """Each round trains every fold from the weights of the last round's best fold, with a fresh optimiser.

    From round 2 on, those weights have trained on the rows that the folds hold out. So the folds' scores
    only pick the next weights (the paper's Eq. 2), and validation, outside all folds, ranks the rounds.
    """

    starts_from_weights = True

    def plan(self, step: Step[P]) -> Sequence[Fit]:
        params, data = step.params, step.data
        preparation, learner = self.preparation(params, data.problem), self.learner(params)
        fits = []
        for partition in range(len(data.partitions)):
            prepared, start = preparation.recipe(data, partition), under(f"{partition}/0", step.state)
            for fold in range(params.folds):
                rows = recipe(select_fold, fold, params.folds, params.smote, needs=(data.source, prepared))
                fits.append(Fit(learner, prepared, rows, step.seed(partition, fold), start, step.seed(partition)))
        return fits

    def combine(self, step: Step[P], results: Sequence[FitResult]) -> Outcome:
        folds = step.params.folds
        per_partition = [results[first : first + folds] for first in range(0, len(results), folds)]
        best = [
            max(fits, key=lambda fit: (fit.held_out["balanced_accuracy"], -fit.held_out["log_loss"]))
            for fits in per_partition
        ]
        accuracies = np.mean([[fit.held_out["accuracy"] for fit in fits] for fits in per_partition], axis=0)
        leaky = {f"fold_{fold + 1}_leaky_accuracy": float(value) for fold, value in enumerate(accuracies)}
        leaky["paper_leaky_cv_accuracy"] = float(accuracies.mean())
        return outcome(step.data, state_of(best), pooled([fit.validation for fit in best]), results, leaky)

    def trial_exhibits(self, steps: Sequence[Mapping[str, float]], metric: str) -> Iterator[Plot]:
        names = {
            f"validation_{metric}": f"validation {metric}",
            "paper_leaky_cv_accuracy": "the paper's fold accuracy (leaks; no estimate)",
        }
        rounds = range(1, len(steps) + 1)
        yield Plot(
            "RWI rounds",
            "round",
            "score",
            [Series(name, rounds, [step[key] for step in steps]) for key, name in names.items()],
        )
