"""Jobs and results pass through the pool sealed, so that it spends no time opening them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray import cloudpickle

from aerotune.trainables.recipes import Job, Recipe


@dataclass(frozen=True)
class Parcel:
    needs: tuple[Recipe, ...]
    job: bytes


def run_on(broker: Any, jobs: Sequence[Job]) -> list[Any]:
    """Each job's result, or a `Failure` in its place."""
    results = ray.get(broker.run.remote([Parcel(job.needs, cloudpickle.dumps(job)) for job in jobs]))
    return [cloudpickle.loads(result) if isinstance(result, bytes) else result for result in results]
