"""The base of every classification method: a preparation, a learner, and a model per partition.

A trial's state is keyed `<partition>/preparation/...` and `<partition>/<member>/...`.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cache
from typing import ClassVar, TypeVar, get_args

import numpy as np
from pydantic import Field

from aerotune.arrays import Floats, Ints, State, nest, under
from aerotune.data.recordings import Block
from aerotune.data.spec import Kind
from aerotune.hashing import derive_seed
from aerotune.trainables.classifier_model import ClassifierModel
from aerotune.trainables.contract import (
    Development,
    Method,
    Outcome,
    Params,
    Prediction,
    Predictor,
    Problem,
    Step,
    mean_losses,
)
from aerotune.trainables.fits import Fit, FitResult
from aerotune.trainables.learners.base import Learner, Shape
from aerotune.trainables.preparation.pipeline import Preparation
from aerotune.trainables.preparation.scaling import far_outside
from aerotune.trainables.preparation.selection import select_all
from aerotune.trainables.recipes import recipe
from aerotune.trainables.scoring import metrics


class ClassifierParams(Params):
    smote: bool = False


class RoundParams(ClassifierParams):
    """For learners that can go on training: validation is scored after each round, and the best is kept."""

    rounds: int = Field(default=1, ge=1, le=10_000)


P = TypeVar("P", bound=ClassifierParams)


class Classifier(Method[P]):
    """As it stands, it trains one model per partition, for `rounds` rounds if its settings have them."""

    kinds = get_args(Kind)
    metrics = tuple(metrics.METRICS)
    cheap_baseline = "logistic"
    baselines: ClassVar[tuple[str, ...]] = ("logistic",)

    @abstractmethod
    def learner(self, params: P) -> Learner: ...

    def model_type(self) -> type[ClassifierModel]:
        return ClassifierModel

    def preparation(self, params: P, problem: Problem) -> Preparation:
        """By default a recording is one example, [samples or steps, channels], with its channels standardised."""
        return Preparation()

    def decide(self, params: P, state: State, members: Floats) -> Floats:
        """Probabilities [n, classes] from those of a partition's members, [members, n, classes]."""
        mean: Floats = members.mean(axis=0)
        return mean

    def steps(self, params: P) -> int:
        return params.rounds if isinstance(params, RoundParams) else 1

    def samples_needed(self, params: P, problem: Problem) -> int:
        return self.preparation(params, problem).samples_needed

    def packs_on_gpu(self, params: P) -> bool:
        return self.learner(params).packs_on_gpu

    def requirements(self, params: P) -> Iterable[str]:
        return self.learner(params).requirements

    def plan(self, step: Step[P]) -> Sequence[Fit]:
        preparation, learner = self.preparation(step.params, step.data.problem), self.learner(step.params)
        fits = []
        for partition in range(len(step.data.partitions)):
            prepared = preparation.recipe(step.data, partition)
            selection = recipe(select_all, step.params.smote, derive_seed(step.data.seed), needs=(prepared,))
            start, goes_on = under(f"{partition}/0", step.state), isinstance(step.params, RoundParams)
            fits.append(Fit(learner, prepared, selection, step.seed(partition), start, keep_optimiser=goes_on))
        return fits

    def combine(self, step: Step[P], results: Sequence[FitResult]) -> Outcome:
        return outcome(step.data, state_of(results), pooled([result.validation for result in results]), results)

    def predictor(self, params: P, problem: Problem, state: State, partitions: Iterable[int]) -> Predictor:
        preparation, learner = self.preparation(params, problem), self.learner(params)
        models = []
        for partition in partitions:
            own = under(partition, state)
            fitted = under("preparation", own)
            members = sorted({int(member) for key in own if (member := key.partition("/")[0]).isdecimal()})
            shape = Shape(*fitted["shape"].tolist())
            models.append((fitted, [learner.load(under(member, own), shape) for member in members]))

        def predict(blocks: Sequence[Block]) -> Prediction:
            recordings, windows, owners, far = [], [], [], []
            # Unless they depend on the training range, all partitions share the same features.
            features = cache(lambda signal_range: preparation.features(blocks, signal_range))
            for fitted, functions in models:
                series = features(preparation.signal_range(fitted))
                examples, rows = preparation.arranged(series, fitted), np.repeat(series.owners, series.counts)
                far.append(
                    np.bincount(rows, far_outside(series.rows, fitted["scaler"], preparation.scaling))
                    > np.bincount(rows) / 2
                )
                each = np.stack([classify(examples.x) for classify in functions])
                recordings.append(self.decide(params, state, metrics.mean_per_recording(each, examples.owners)))
                windows.append(self.decide(params, state, each))
                owners.append(examples.owners)
            # Partitions may cut runs of different lengths. Then each one's examples count apart.
            if all(np.array_equal(cut, owners[0]) for cut in owners):
                windows, owners = [np.mean(windows, axis=0)], owners[:1]
            return Prediction(
                np.mean(recordings, axis=0), np.concatenate(windows), np.concatenate(owners), np.all(far, axis=0)
            )

        return predict


def state_of(results: Sequence[FitResult], member: int = 0) -> State:
    """The state that holds one result per partition."""
    state: State = {}
    for partition, result in enumerate(results):
        state |= nest(f"{partition}/preparation", result.preparation) | nest(
            f"{partition}/{member}", result.trained.state
        )
    return state


def pooled(per_partition: Sequence[Floats]) -> Floats:
    """Out-of-fold predictions, in the order of `validation_labels`."""
    return np.concatenate(per_partition)


def validation_labels(data: Development) -> Ints:
    rows: Ints = np.concatenate([partition.validation for partition in data.partitions])
    return data.labels[rows]


def outcome(
    data: Development,
    state: State,
    validation: Floats,
    results: Sequence[FitResult],
    extra: dict[str, float] | None = None,
) -> Outcome:
    labels = validation_labels(data)
    measures = {name: metrics.METRICS[name] for name in ("balanced_accuracy", "accuracy", data.metric)}
    scores = {f"validation_{name}": score(labels, validation) for name, score in measures.items()}
    scores["validation_log_loss"] = metrics.log_loss(labels, validation)
    losses = mean_losses(result.trained.losses for result in results)
    if any(result.outlier_share for result in results):
        scores["outlier_share"] = float(np.mean([result.outlier_share for result in results]))
    steps, seconds = sum(r.trained.optimizer_steps for r in results), sum(r.seconds for r in results)
    return Outcome(state, scores | (extra or {}), scores["validation_log_loss"], steps, seconds, losses)
