"""The RWI paper's baselines, on the same layers."""

from functools import partial
from typing import Any

from pydantic import Field

from aerotune.trainables.classifier import RoundParams
from aerotune.trainables.learners.estimator import EstimatorLearner
from aerotune.trainables.recurrent.architecture import Architecture
from aerotune.trainables.recurrent.learner import RecurrentLearner
from aerotune.trainables.recurrent.settings import NetworkParams
from aerotune.trainables.rwi_lstm.layers import LayerParams, OnWindowFeatures


class PlainLstmParams(LayerParams, RoundParams, NetworkParams):
    pass


class PlainLstm(OnWindowFeatures[PlainLstmParams]):
    """The same network without RWI: one optimiser, on all the training rows, through every round."""

    params_type = PlainLstmParams

    def learner(self, params: PlainLstmParams) -> RecurrentLearner:
        return RecurrentLearner(params, Architecture())


class SingleWindowParams(LayerParams):
    sequence_length: int = Field(default=1, ge=1)


class FeedForwardParams(SingleWindowParams):
    hidden: int = Field(default=10, ge=1, le=4096)
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=1e-4, ge=0)
    batch_size: int = Field(default=64, ge=1)
    epochs: int = Field(default=200, ge=1)


def _feed_forward(params: FeedForwardParams, seed: int) -> Any:
    from sklearn.neural_network import MLPClassifier

    return MLPClassifier(
        (params.hidden,),
        alpha=params.weight_decay,
        batch_size=params.batch_size,
        learning_rate_init=params.learning_rate,
        max_iter=params.epochs,
        random_state=seed,
    )


class FeedForward(OnWindowFeatures[FeedForwardParams]):
    """A network with a single hidden layer."""

    params_type = FeedForwardParams
    uses_gpu = False

    def learner(self, params: FeedForwardParams) -> EstimatorLearner:
        return EstimatorLearner(partial(_feed_forward, params))


class ForestParams(SingleWindowParams):
    trees: int = Field(default=100, ge=1, le=10_000)
    min_leaf: int = Field(default=1, ge=1)


def _forest(params: ForestParams, seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(
        params.trees, min_samples_leaf=params.min_leaf, class_weight="balanced", random_state=seed
    )


class Forest(OnWindowFeatures[ForestParams]):
    params_type = ForestParams
    uses_gpu = False

    def learner(self, params: ForestParams) -> EstimatorLearner:
        return EstimatorLearner(partial(_forest, params))
