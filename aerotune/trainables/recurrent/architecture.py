"""The kinds of recurrent network."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Architecture:
    cell: Literal["lstm", "gru"] = "lstm"
    directions: int = 1
    attention: bool = False
    convolution: bool = False

    @property
    def has_kernel(self) -> bool:
        return self.cell == "lstm" and not self.attention and not self.convolution
