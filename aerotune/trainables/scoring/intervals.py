"""A 95% interval for a score on units drawn like the groups that it was measured on."""

from collections.abc import Callable

import numpy as np
from scipy import special

from aerotune.arrays import Ints
from aerotune.data.dealing import deal

MIN_GROUPS = 5
_MAX_JACKKNIFE_BLOCKS = 100


def interval(score_of: Callable[[Ints], float], labels: Ints, groups: Ints) -> tuple[float, float] | None:
    """Wilson's interval at the effective number of independent cases. None under five groups.

    `score_of` scores some of the rows, from 0 to 1. The number of cases comes from a jackknife over groups.
    A few groups can all score alike by luck, while the next one fails whole, so the variance also counts
    one such unseen failure in the rarest class.
    """
    count = len(np.unique(groups))
    if count < MIN_GROUPS:
        return None
    score = score_of(np.arange(len(labels)))
    blocks = deal(groups, labels, [1] * _MAX_JACKKNIFE_BLOCKS) if count > _MAX_JACKKNIFE_BLOCKS else groups
    without = [score_of(np.flatnonzero(blocks != block)) for block in np.unique(blocks)]
    variance = (len(without) - 1) * float(np.var(without))

    in_class = np.array([len(np.unique(groups[labels == label])) for label in np.unique(labels)])
    one_failure = max(1 / count, 1 / (len(in_class) * in_class.min()))
    centre = (score + one_failure) / (1 + 2 * one_failure)
    cases = centre * (1 - centre) / (variance + one_failure**2 / (1 + 2 * one_failure) ** 3)
    width = special.stdtrit(len(without) - 1, 0.975) ** 2 / cases
    reach = np.sqrt(width * score * (1 - score) + width**2 / 4)
    low, high = ((score + width / 2 + sign * reach) / (1 + width) for sign in (-1, 1))
    return float(np.clip(low, 0, score)), float(np.clip(high, score, 1))
