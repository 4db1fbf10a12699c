"""The order of a fit's examples, which is the same on every engine."""

from collections.abc import Iterator

import numpy as np

from aerotune.arrays import Ints


def epoch_orders(seed: int, examples: int, epochs: int) -> Iterator[Ints]:
    random = np.random.default_rng(seed)
    return (random.permutation(examples) for _ in range(epochs))
