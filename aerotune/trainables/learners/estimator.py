"""A scikit-learn classifier as a learner. It sees each example flattened, and is stored with skops."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aerotune.arrays import Floats, State
from aerotune.trainables.learners.base import Learner, Lesson, Shape, Trained

# skops rebuilds only the types that it is told to trust. These are the built-in baselines' own.
_TRUSTED = ["sklearn.tree._tree.Tree", "sklearn.neural_network._stochastic_optimizers.AdamOptimizer"]


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """`build` makes an unfitted estimator from a seed."""

    build: Callable[[int], Any]

    requirements = ("scikit-learn", "skops")

    def train(self, lesson: Lesson) -> Trained:
        import skops.io

        with warnings.catch_warnings(action="ignore"):
            estimator = self.build(lesson.seed).fit(_flat(lesson.x), lesson.y)
        stored = np.frombuffer(skops.io.dumps(estimator), np.uint8)
        return Trained({"estimator": stored}, losses=[float(loss) for loss in getattr(estimator, "loss_curve_", [])])

    def load(self, state: State, shape: Shape) -> Callable[[Floats], Floats]:
        import skops.io
        from scipy.special import softmax

        estimator = skops.io.loads(state["estimator"].tobytes(), trusted=_TRUSTED)

        def probabilities(x: Floats) -> Floats:
            if hasattr(estimator, "predict_proba"):
                return np.asarray(estimator.predict_proba(_flat(x)))
            margins = estimator.decision_function(_flat(x))
            return np.asarray(softmax(np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins, axis=1))

        return probabilities


def _flat(x: Floats) -> Floats:
    return x.reshape(len(x), -1)
