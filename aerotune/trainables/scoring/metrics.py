"""Classification metrics in NumPy: Tune's actors score every step, and scikit-learn takes a second to import."""

from collections.abc import Callable, Sequence

import numpy as np

from aerotune.arrays import Floats, Ints


def _confusion(labels: Ints, probabilities: Floats) -> tuple[Ints, Ints, Ints]:
    """Per class: the rows that it has, the rows that it is predicted for, and those that are both."""
    classes, predicted = probabilities.shape[1], probabilities.argmax(axis=1)
    actual, claimed, hits = (
        np.bincount(rows, minlength=classes) for rows in (labels, predicted, labels[labels == predicted])
    )
    return actual, claimed, hits


def precisions(labels: Ints, probabilities: Floats) -> Floats:
    _, claimed, hits = _confusion(labels, probabilities)
    return hits / np.maximum(claimed, 1)


def accuracy(labels: Ints, probabilities: Floats) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == labels))


def balanced_accuracy(labels: Ints, probabilities: Floats) -> float:
    actual, _, hits = _confusion(labels, probabilities)
    return float(np.mean(hits[actual > 0] / actual[actual > 0]))


def precision(labels: Ints, probabilities: Floats) -> float:
    return float(precisions(labels, probabilities)[np.unique(labels)].mean())


def f1(labels: Ints, probabilities: Floats) -> float:
    actual, claimed, hits = _confusion(labels, probabilities)
    return float(np.mean(2 * hits[actual > 0] / (actual + claimed)[actual > 0]))


def auc(labels: Ints, probabilities: Floats) -> float:
    """Each class against the rest, averaged. With one class there is nothing to rank, and it is 0.5."""
    areas = []
    for label in np.unique(labels):
        own, rest = probabilities[labels == label, label], np.sort(probabilities[labels != label, label])
        beaten = np.searchsorted(rest, own, "left") + np.searchsorted(rest, own, "right")
        areas.append(beaten.mean() / (2 * len(rest)) if len(rest) else 0.5)
    return float(np.mean(areas))


def log_loss(labels: Ints, probabilities: Floats) -> float:
    """With every class weighted equally, so that breaking a tie does not favour the commonest."""
    losses = -np.log(np.maximum(probabilities[np.arange(len(labels)), labels].astype(float), 1e-7))
    counts = np.bincount(labels)
    return float(np.mean(np.bincount(labels, losses)[counts > 0] / counts[counts > 0]))


# The metrics that a search can maximise. Averages are over the classes that the rows hold.
METRICS: dict[str, Callable[[Ints, Floats], float]] = {
    "balanced_accuracy": balanced_accuracy,
    "accuracy": accuracy,
    "precision": precision,
    "f1": f1,
    "auc": auc,
}


def all_metrics(labels: Ints, probabilities: Floats, classes: Sequence[str]) -> dict[str, float]:
    actual, _, hits = _confusion(labels, probabilities)
    recalls = {f"recall_{name}": float(hits[c] / actual[c]) for c, name in enumerate(classes) if actual[c]}
    return {
        name: metric(labels, probabilities) for name, metric in (METRICS | {"log_loss": log_loss}).items()
    } | recalls


def mean_per_recording(probabilities: Floats, owners: Ints) -> Floats:
    """Average [..., examples, classes] over each recording's examples. `owners` is sorted."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    totals = np.add.reduceat(probabilities.astype(float), starts, axis=-2)
    means: Floats = (totals / np.diff(starts, append=len(owners))[:, None]).astype(np.float32)
    return means
