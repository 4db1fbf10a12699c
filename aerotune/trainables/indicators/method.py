"""The base of every health-indicator method: scaled features, a learner, and a band for each partition.

A trial's state is keyed `<partition>/scaler`, `<partition>/learner/...` and `<partition>/band/...`.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import Field

from aerotune.arrays import Floats, State, nest, under
from aerotune.data.fleet_spec import FLEET_KINDS
from aerotune.trainables.contract import Method, Outcome, Params, Step, mean_losses
from aerotune.trainables.indicators import scores
from aerotune.trainables.indicators.band import health
from aerotune.trainables.indicators.fits import IndicatorFit, IndicatorResult, prepare_cycles, scaled
from aerotune.trainables.indicators.fleet import FleetDevelopment, FleetProblem
from aerotune.trainables.indicators.model import IndicatorModel
from aerotune.trainables.learners.base import Learner, Shape
from aerotune.trainables.recipes import recipe


class IndicatorParams(Params):
    scaling: Literal["minmax", "standard"] = "minmax"
    # The share of normal training cycles that the band leaves out.
    false_alarm_rate: float = Field(default=0, ge=0, le=0.5)
    trend_span: float = Field(default=40, ge=1)


P = TypeVar("P", bound=IndicatorParams)


class Indicator(Method[P]):
    kinds = FLEET_KINDS
    metrics = tuple(scores.METRICS)
    cheap_baseline = "pca"
    baselines: ClassVar[tuple[str, ...]] = ("pca",)

    @abstractmethod
    def learner(self, params: P) -> Learner:
        """Its function gives [cycles, 2]: the latent before any sigmoid, and the reconstruction error."""

    def model_type(self) -> type[IndicatorModel]:
        return IndicatorModel

    def steps(self, params: P) -> int:
        return 1

    def packs_on_gpu(self, params: P) -> bool:
        return self.learner(params).packs_on_gpu

    def requirements(self, params: P) -> Iterable[str]:
        return (*self.learner(params).requirements, "pyarrow")

    def plan(self, step: Step[P, FleetDevelopment]) -> Sequence[IndicatorFit]:
        params, fits = step.params, []
        for at in range(len(step.data.partitions)):
            prepared = recipe(prepare_cycles, params.scaling, at, needs=(step.data.source,))
            start = under(f"{at}/learner", step.state)
            fits.append(IndicatorFit(self.learner(params), prepared, params.false_alarm_rate, step.seed(at), start))
        return fits

    def combine(self, step: Step[P, FleetDevelopment], results: Sequence[IndicatorResult]) -> Outcome:
        data, state = step.data, dict[str, Any]()
        for partition, result in enumerate(results):
            state |= nest(partition, result.trained.state)
        history = data.history.take(np.concatenate([partition.validation for partition in data.partitions]))
        hi, errors = np.concatenate([result.validation for result in results]).T
        measures = scores.step_scores(data.problem.limited) | {data.metric: scores.METRICS[data.metric]}
        metrics = {f"validation_{name}": score(hi, history, data.problem.limited) for name, score in measures.items()}
        metrics["validation_reconstruction_error"] = error = float(errors.mean())
        steps, seconds = sum(r.trained.optimizer_steps for r in results), sum(r.seconds for r in results)
        return Outcome(state, metrics, error, steps, seconds, mean_losses(r.trained.losses for r in results))

    def predictor(
        self, params: P, problem: FleetProblem, state: State, partitions: Iterable[int]
    ) -> Callable[[Floats], Floats]:
        """Features to [cycles, 2]: the HI, averaged over the partitions' models, and the first one's latent."""
        shape, learner = Shape(1, len(problem.features), 0), self.learner(params)
        models = [
            (own := under(partition, state), learner.load(under("learner", own), shape)) for partition in partitions
        ]

        def predict(x: Floats) -> Floats:
            logits = [encode(scaled(x, own["scaler"], params.scaling))[:, 0] for own, encode in models]
            each = [health(values, under("band", own)) for values, (own, _) in zip(logits, models, strict=True)]
            return np.column_stack([np.mean(each, axis=0), 0.5 + 0.5 * np.tanh(logits[0] / 2)])

        return predict
