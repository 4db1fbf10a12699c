"""Deals groups into parts so that every class is shared out in the same proportions."""

from collections.abc import Sequence

import numpy as np

from aerotune.arrays import Ints


def groups_per_class(groups: Ints, labels: Ints, classes: int) -> Ints:
    pairs = np.unique(groups.astype(np.int64) * classes + labels)
    return np.bincount(pairs % classes, minlength=classes)


def deal(groups: Ints, labels: Ints, shares: Sequence[float]) -> Ints:
    """The part of each row. Rows of one group share a part, and groups are dealt in order of their number.

    A group goes first to a part that still lacks one of its classes, and otherwise to the part
    furthest behind its share of the group's rarest class.
    """
    held: dict[int, set[int]] = {}
    for group, label in zip(groups.tolist(), labels.tolist(), strict=True):
        held.setdefault(group, set()).add(label)
    totals = groups_per_class(groups, labels, int(labels.max()) + 1).tolist()
    rarest = {group: min((totals[label], label) for label in classes) for group, classes in held.items()}
    counts = [[0] * len(totals) for _ in shares]
    sizes = [0] * len(shares)

    def need(part: int, group: int) -> tuple[int, float, float]:
        lacking = sum(counts[part][label] == 0 for label in held[group])
        behind = shares[part] / (counts[part][rarest[group][1]] + 0.5)
        return lacking, round(behind, 12), shares[part] / (sizes[part] + 0.5)

    parts = {}
    for group in sorted(held, key=lambda group: (rarest[group], group)):
        parts[group] = part = max(range(len(shares)), key=lambda part: need(part, group))
        sizes[part] += 1
        for label in held[group]:
            counts[part][label] += 1
    return np.array([parts[group] for group in groups.tolist()])
