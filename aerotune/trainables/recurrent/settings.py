"""The settings of a recurrent network and of its training."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from aerotune.trainables.contract import Params


class NetworkParams(Params):
    hidden: int = Field(default=10, ge=1, le=1024)
    pooling: Literal["last", "mean"] = "last"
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


@dataclass(frozen=True)
class Architecture:
    cell: Literal["lstm", "gru"] = "lstm"
    directions: int = 1
    attention: bool = False
    convolution: bool = False

    @property
    def has_kernel(self) -> bool:
        return self.cell == "lstm" and not self.attention and not self.convolution
