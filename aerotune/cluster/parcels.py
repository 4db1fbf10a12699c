"""Jobs and results pass through the pool sealed, so that it spends no time opening them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray import cloudpickle

from aerotune.trainables.fits import TrainingJob
from aerotune.trainables.recipes import Job, Recipe


@dataclass(frozen=True)
class Parcel:
    needs: tuple[Recipe, ...]
    job: bytes
    packs_on_gpu: bool

    @classmethod
    def of(cls, job: Job) -> "Parcel":
        return cls(job.needs, cloudpickle.dumps(job), isinstance(job, TrainingJob) and job.learner.packs_on_gpu)


def run_on(broker: Any, jobs: Sequence[Job]) -> list[Any]:
    """Each job's result, or a `Failure` in its place."""
    results = ray.get(broker.run.remote([*map(Parcel.of, jobs)]))
    return [cloudpickle.loads(result) if isinstance(result, bytes) else result for result in results]
