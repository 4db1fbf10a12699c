"""A classifier's confusion matrix, and each class's curves against the rest."""

from collections.abc import Iterator, Sequence

import numpy as np

from aerotune.arrays import Floats, Ints
from aerotune.trainables.exhibits import Exhibit, Plot, Series, Table

_MOST_POINTS = 300


def classification_exhibits(labels: Ints, probabilities: Floats, classes: Sequence[str]) -> Iterator[Exhibit]:
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (labels, probabilities.argmax(axis=1)), 1)
    rows = [[name, *row] for name, row in zip(classes, counts.tolist(), strict=True)]
    yield Table("Confusion matrix", [["true / predicted", *classes], *rows])
    roc, precision_recall = [], []
    for label in np.unique(labels) if len(np.unique(labels)) > 1 else ():
        order = np.argsort(-probabilities[:, label])
        # A threshold can only fall between two different scores.
        ends = np.flatnonzero(np.diff(probabilities[order, label], append=-1))
        ends = ends[np.unique(np.linspace(0, len(ends) - 1, _MOST_POINTS).astype(int))]
        hits = np.cumsum(labels[order] == label)[ends]
        recall, false_alarms = hits / hits[-1], (ends + 1 - hits) / (len(labels) - hits[-1])
        roc.append(Series(classes[label], np.append(0, false_alarms), np.append(0, recall)))
        precision_recall.append(
            Series(classes[label], np.append(0, recall), np.append(hits[0] / (ends[0] + 1), hits / (ends + 1)))
        )
    if roc:
        yield Plot("ROC", "false-positive rate", "recall", roc)
        yield Plot("Precision and recall", "recall", "precision", precision_recall)
