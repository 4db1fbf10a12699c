"""An ensemble on balanced subsets, around any learner. A step adds a batch of members."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np
from pydantic import Field

from aerotune.arrays import Floats, State
from aerotune.hashing import derive_seed
from aerotune.trainables.bilstm.voting import Voting, apply_threshold, tune_threshold, vote, vote_weights
from aerotune.trainables.classifier import Classifier, ClassifierParams, outcome, pooled, state_of, validation_labels
from aerotune.trainables.contract import Outcome, Step
from aerotune.trainables.exhibits import Bars, Exhibit, Plot, Series
from aerotune.trainables.fits import Fit, FitResult
from aerotune.trainables.learners.base import WORKING
from aerotune.trainables.preparation.pipeline import Prepared
from aerotune.trainables.preparation.selection import Selection, select_all
from aerotune.trainables.recipes import recipe
from aerotune.trainables.scoring.metrics import balanced_accuracy

if TYPE_CHECKING:
    from aerotune.signals.hybrid_sampling import HybridSampler

_VALIDATION = f"{WORKING}/validation"


class EnsembleParams(ClassifierParams):
    # The paper's T, as a ceiling: validation picks how many batches of members to keep.
    members: int = Field(default=5, ge=1, le=1000)
    members_per_step: int = Field(default=5, ge=1)
    sampling: Literal["hybrid", "none"] = "hybrid"
    clusters: int = Field(default=5, ge=1, le=1000)
    voting: Voting = "precision"
    tune_threshold: bool = False
    false_alarm_rate: float | None = Field(default=None, ge=0, lt=1)


P = TypeVar("P", bound=EnsembleParams)


def _fit_sampler(clusters: int, normal: int, seed: int, prepared: Prepared) -> "HybridSampler":
    from aerotune.signals.hybrid_sampling import HybridSampler

    flat = prepared.train.x.reshape(len(prepared.labels), -1)
    return HybridSampler(clusters, normal=normal, random_state=seed).fit(flat, prepared.labels)


def _select_subset(member: int, prepared: Prepared, sampler: "HybridSampler") -> Selection:
    indices, real = sampler.subset_indices(member), len(prepared.labels)
    made = indices[indices >= real] - real
    return Selection(indices[indices < real], sampler.synthetic_x_[made], sampler.synthetic_y_[made])


class SubsetEnsemble(Classifier[P]):
    def steps(self, params: P) -> int:
        return math.ceil(params.members / params.members_per_step)

    def plan(self, step: Step[P]) -> Sequence[Fit]:
        params, data = step.params, step.data
        preparation, learner = self.preparation(params, data.problem), self.learner(params)
        partitions = [preparation.recipe(data, partition) for partition in range(len(data.partitions))]
        seed, fits = derive_seed(data.seed), []
        for member in self._members(step):
            for partition, prepared in enumerate(partitions):
                if params.sampling == "hybrid":
                    sampler = recipe(_fit_sampler, params.clusters, data.problem.normal, seed, needs=(prepared,))
                    rows = recipe(_select_subset, member, needs=(prepared, sampler))
                else:
                    rows = recipe(select_all, params.smote, seed, needs=(prepared,))
                # Not seeded by the step, so a member is the same however many others there are.
                fits.append(Fit(learner, prepared, rows, derive_seed(data.seed, step.trial, partition, member)))
        return fits

    def combine(self, step: Step[P], results: Sequence[FitResult]) -> Outcome:
        params, data, state = step.params, step.data, dict(step.state)
        each, partitions = list(state.get(_VALIDATION, [])), len(data.partitions)
        for number, member in enumerate(self._members(step)):
            own = results[number * partitions : (number + 1) * partitions]
            state |= state_of(own, member)
            each.append(pooled([result.validation for result in own]))
        members, labels, normal = np.stack(each), validation_labels(data), data.problem.normal
        weights, threshold = vote_weights(params.voting, members, labels), 0.5
        if params.tune_threshold or params.false_alarm_rate is not None:
            threshold = tune_threshold(vote(params.voting, members, weights), labels, normal, params.false_alarm_rate)
        state |= {
            _VALIDATION: members,
            "weights": weights,
            "threshold": np.array([threshold]),
            "normal": np.array([normal]),
        }
        extra = {"members": float(len(members)), "threshold": threshold}
        for member in self._members(step):
            extra[f"member_{member + 1}_balanced_accuracy"] = balanced_accuracy(labels, members[member])
        extra |= {f"member_{member + 1}_weight": float(own.mean()) for member, own in enumerate(weights)}
        return outcome(data, state, self.decide(params, state, members), results, extra)

    def decide(self, params: P, state: State, members: Floats) -> Floats:
        votes = vote(params.voting, members, state["weights"])
        return apply_threshold(votes, float(state["threshold"][0]), int(state["normal"][0]))

    def trial_exhibits(self, steps: Sequence[Mapping[str, float]], metric: str) -> Iterator[Exhibit]:
        known, counts = (
            {name: value for step in steps for name, value in step.items()},
            [step["members"] for step in steps],
        )
        members = range(1, int(counts[-1]) + 1)
        alone = Series(
            "each member's balanced accuracy",
            members,
            [known[f"member_{m}_balanced_accuracy"] for m in members],
            points=True,
        )
        together = Series(f"the vote's {metric}", counts, [step[f"validation_{metric}"] for step in steps])
        yield Plot("Members and their vote, on validation", "members", "score", [alone, together])
        yield Bars(
            "Vote weights",
            "mean over classes",
            [f"member {m}" for m in members],
            [known[f"member_{m}_weight"] for m in members],
        )

    @staticmethod
    def _members(step: Step[P]) -> range:
        batch = step.params.members_per_step
        return range((step.number - 1) * batch, min(step.number * batch, step.params.members))
