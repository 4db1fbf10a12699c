"""Base classes that turn a user's own LightningModule into a method."""

from abc import abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import Field

from aerotune.trainables.bilstm.ensemble import EnsembleParams, SubsetEnsemble
from aerotune.trainables.classifier import Classifier, RoundParams
from aerotune.trainables.contract import Problem
from aerotune.trainables.learners.base import Shape
from aerotune.trainables.learners.lightning import LightningLearner
from aerotune.trainables.preparation.pipeline import Preparation
from aerotune.trainables.preparation.scaling import Scaling
from aerotune.trainables.rwi_lstm.rounds import RwiParams, RwiRounds

if TYPE_CHECKING:
    from pytorch_lightning import LightningModule


class LightningParams(RwiParams, EnsembleParams):
    """Add your network's settings to these, as typed fields with defaults."""

    rounds: int = Field(default=5, ge=1, le=10_000)
    epochs: int = Field(default=2, ge=1)  # in each round, or for each member
    batch_size: int = Field(default=64, ge=1)
    scaling: Scaling = "standard"
    # Samples or steps in an example. By default a recording is one example.
    window: int | None = Field(default=None, ge=1)
    window_overlap: float = Field(default=0, ge=0, lt=1)


_ENSEMBLE_ONLY = EnsembleParams.model_fields.keys() - RoundParams.model_fields.keys()


class LightningMethod(Classifier[Any]):
    """Trains your module for `rounds` rounds, with one optimiser, and keeps the best round."""

    params_type: type[Any] = LightningParams

    @abstractmethod
    def build(self, params: Any, shape: Shape) -> "LightningModule":
        """A new module. `forward` maps [batch, steps, features] to logits, and `training_step` takes `(x, y)`."""

    def learner(self, params: LightningParams) -> LightningLearner:
        return LightningLearner(partial(self.build, params), params.epochs, params.batch_size)

    def preparation(self, params: LightningParams, problem: Problem) -> Preparation:
        return Preparation(
            scaling=params.scaling, sequence_length=params.window, sequence_overlap=params.window_overlap
        )

    def unused(self, problem: Problem) -> set[str]:
        return _ENSEMBLE_ONLY | {"folds"}


class RwiMethod(LightningMethod, RwiRounds[Any]):
    """RWI rounds around your module: every round's folds start from the best fold of the round before."""

    def unused(self, problem: Problem) -> set[str]:
        return set(_ENSEMBLE_ONLY)


class EnsembleMethod(LightningMethod, SubsetEnsemble[Any]):
    """Your module as each member of an ensemble on balanced subsets."""

    def unused(self, problem: Problem) -> set[str]:
        return {"rounds", "folds"}
