"""The RDAE: an autoencoder with one latent value, and a linear shortcut from its input to that value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from aerotune.trainables.contract import Ablation
from aerotune.trainables.indicators.fleet import FleetProblem
from aerotune.trainables.indicators.method import Indicator, IndicatorParams
from aerotune.trainables.learners.base import Learner, Shape
from aerotune.trainables.learners.network import WIDEST_PACKED, NetworkLearner
from aerotune.trainables.learners.settings import TrainingParams

if TYPE_CHECKING:
    from aerotune.kernels.gpu.network import Network
    from aerotune.trainables.rdae.module import Autoencoder


class RdaeParams(IndicatorParams, TrainingParams):
    hidden: int = Field(default=60, ge=1, le=2048)
    optimizer: Literal["rmsprop", "adam"] = "adam"
    # Validation is scored after each round of `epochs`, and the best round is kept.
    epochs: int = Field(default=200, ge=1)
    rounds: int = Field(default=1, ge=1, le=10_000)


@dataclass(frozen=True)
class AutoencoderLearner(NetworkLearner):
    params: RdaeParams
    shortcut: bool

    def module(self, shape: Shape) -> "Autoencoder":
        from aerotune.trainables.rdae.module import Autoencoder

        return Autoencoder(self.params, shape.features, self.params.hidden, self.shortcut)

    def fused(self) -> Learner:
        from aerotune.trainables.rdae.fused import FusedAutoencoder

        return FusedAutoencoder(self.params, self.params.hidden, self.shortcut)

    @property
    def packs_on_gpu(self) -> bool:
        return self.params.engine == "fused" and self.params.hidden <= WIDEST_PACKED

    def gpu_network(self, shape: Shape) -> "Network":
        from aerotune.kernels.gpu import autoencoder

        return autoencoder.Autoencoder(shape.features, self.params.hidden, self.shortcut)


class Rdae(Indicator[RdaeParams]):
    params_type = RdaeParams
    baselines: ClassVar[tuple[str, ...]] = ("dae", "kpca", "pca")
    shortcut: ClassVar[bool] = True

    def steps(self, params: RdaeParams) -> int:
        return params.rounds

    def learner(self, params: RdaeParams) -> AutoencoderLearner:
        return AutoencoderLearner(params, self.shortcut)

    def ablations(self, params: RdaeParams, problem: FleetProblem) -> Iterator[Ablation]:
        for hidden in (15, 30, 60, 120):
            yield Ablation("hidden units", str(hidden), {"hidden": hidden})
