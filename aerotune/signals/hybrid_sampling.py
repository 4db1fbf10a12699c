"""The BiLSTM paper's adaptive hybrid sampling, with imbalanced-learn's `fit_resample` interface."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_X_y

from aerotune.arrays import Floats, Ints
from aerotune.signals.oversampling import synthesise


class HybridSampler(BaseEstimator):  # type: ignore[misc]
    """Balanced subsets that hold every fault, and an equal share from each cluster of normal rows.

    k-means clusters the normal class (by default the commonest), and every cluster is brought to the
    fault count: by undersampling, or by Borderline-SMOTE against the faults. With several fault
    classes that count is the largest one's, and SMOTE raises the others to it.

    After `fit`, an index from `len(X)` upwards means a row of `synthetic_x_` and `synthetic_y_`.
    `faults_` holds the faults' indices, and `pools_` each cluster's.
    """

    def __init__(self, clusters: int = 5, neighbours: int = 5, normal: Any = None, random_state: int = 0) -> None:
        self.clusters = clusters
        self.neighbours = neighbours
        self.normal = normal
        self.random_state = random_state

    def fit(self, X: Floats, y: NDArray[Any]) -> Self:
        X, y = check_X_y(X, y, dtype=[np.float64, np.float32])
        classes, counts = np.unique(y, return_counts=True)
        normal = classes[counts.argmax()] if self.normal is None else self.normal
        if len(classes) < 2 or normal not in classes:
            raise ValueError(f"y must hold the normal class {normal} and a fault class, but holds {classes}")
        size, random = int(counts[classes != normal].max()), np.random.default_rng(self.random_state)
        new_x: list[Floats] = [X[:0]]
        new_y: list[Any] = []

        def brought_to_size(rows: Ints, opposing: Floats | None) -> Ints:
            if len(rows) >= size:
                return rows
            first = len(X) + len(new_y)
            new_x.append(synthesise(X[rows], size - len(rows), self.neighbours, self.random_state, opposing))
            new_y.extend([y[rows[0]]] * (size - len(rows)))
            return np.concatenate([rows, np.arange(first, len(X) + len(new_y))])

        self.faults_ = np.concatenate([brought_to_size(np.flatnonzero(y == c), None) for c in classes if c != normal])
        normals, faults = np.flatnonzero(y == normal), X[y != normal]
        # Repeated rows can leave fewer clusters than were asked for, which does no harm.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            means = KMeans(min(self.clusters, len(normals)), random_state=self.random_state, copy_x=False)
            membership = means.fit_predict(X[normals])
        clusters = (normals[membership == cluster] for cluster in np.unique(membership))
        self.pools_ = np.array([random.permutation(brought_to_size(rows, faults))[:size] for rows in clusters])
        self.synthetic_x_, self.synthetic_y_ = np.concatenate(new_x), np.array(new_y, dtype=y.dtype)
        return self

    def subset_indices(self, number: int) -> Ints:
        """The indices of subset `number`, which does not depend on how many subsets are drawn."""
        clusters, size = self.pools_.shape
        # Taking the clusters in turn spreads the remainders, and uses every row before any is repeated.
        turns = np.arange(number * size, (number + 1) * size)
        return np.concatenate([self.faults_, self.pools_[turns % clusters, turns // clusters % size]])

    def fit_subsets(self, X: Floats, y: NDArray[Any], count: int) -> Iterator[tuple[Floats, NDArray[Any]]]:
        """Fit, and give `count` training subsets: the paper's T."""
        self.fit(X, y)
        x, labels = np.concatenate([X, self.synthetic_x_]), np.concatenate([y, self.synthetic_y_])
        return ((x[rows], labels[rows]) for rows in map(self.subset_indices, range(count)))

    def fit_resample(self, X: Floats, y: NDArray[Any]) -> tuple[Floats, NDArray[Any]]:
        """Fit, and give the first subset."""
        return next(self.fit_subsets(X, y, 1))
