"""The settings of a recurrent network and of its training."""

from typing import Literal

from pydantic import Field

from aerotune.trainables.learners.settings import TrainingParams


class NetworkParams(TrainingParams):
    hidden: int = Field(default=10, ge=1, le=1024)
    pooling: Literal["last", "mean"] = "last"
