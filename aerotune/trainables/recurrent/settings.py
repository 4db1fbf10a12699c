"""The settings of a recurrent network and of its training."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from aerotune.trainables.learners.settings import TrainingParams


class NetworkParams(TrainingParams):
    hidden: int = Field(default=10, ge=1, le=1024)
    pooling: Literal["last", "mean"] = "last"


@dataclass(frozen=True)
class Architecture:
    cell: Literal["lstm", "gru"] = "lstm"
    directions: int = 1
    attention: bool = False
    convolution: bool = False

    @property
    def has_kernel(self) -> bool:
        return self.cell == "lstm" and not self.attention and not self.convolution
