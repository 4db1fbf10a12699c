"""RMSProp and Adam as `torch.optim` defines them, in the terms that every kernel uses."""

from typing import NamedTuple

ADAM_MOMENTUM = 0.9
EPSILON = 1e-8
CLIP_EPSILON = 1e-6


class Optimiser(NamedTuple):
    """RMSProp is Adam without momentum, and without the corrections for starting at zero.

    `square_decay` is RMSProp's alpha or Adam's beta 2. A `clip_norm` of 0 leaves gradients alone.
    """

    adam: bool
    learning_rate: float
    square_decay: float
    weight_decay: float
    clip_norm: float
