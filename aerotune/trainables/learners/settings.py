"""How a built-in network is trained, on either engine."""

from typing import Literal

from pydantic import Field

from aerotune.kernels.optimiser import Optimiser
from aerotune.trainables.contract import Params


class TrainingParams(Params):
    optimizer: Literal["rmsprop", "adam"] = "rmsprop"
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0, ge=0)
    clip_norm: float = Field(default=0, ge=0)  # 0: gradients are not clipped
    batch_size: int = Field(default=64, ge=1)
    epochs: int = Field(default=5, ge=1)
    engine: Literal["fused", "lightning"] = "fused"

    @property
    def square_decay(self) -> float:
        """PyTorch's default for the optimiser's running mean of squared gradients."""
        return 0.999 if self.optimizer == "adam" else 0.99

    @property
    def kernel_optimiser(self) -> Optimiser:
        rates = self.learning_rate, self.square_decay, self.weight_decay, self.clip_norm
        return Optimiser(self.optimizer == "adam", *map(float, rates))
