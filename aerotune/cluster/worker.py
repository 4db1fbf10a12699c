"""A warm process that runs jobs: fits, preparation and scoring."""

import time
from collections import OrderedDict
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
import ray
from ray import cloudpickle

from aerotune.cluster.distributed import DistributedLearner
from aerotune.cluster.parcels import Parcel
from aerotune.cluster.settings import PoolSettings
from aerotune.cluster.user_code import install_on_actor
from aerotune.trainables.fits import Fit
from aerotune.trainables.learners.lightning import LightningLearner
from aerotune.trainables.recipes import Failure, Job

_RECENT_VALUES, _RECENT_BYTES = 64, 256 * 2**20


@dataclass(frozen=True)
class Shared:
    """A recipe's value in Ray's object store."""

    key: str
    reference: Any
    size: int


@dataclass(frozen=True)
class Lost:
    """A job's answer when the node that held a value it needs has gone."""

    key: str


@dataclass(frozen=True)
class OutOfMemory:
    message: str


def size_of(value: Any) -> int:
    """Roughly the bytes that a value's arrays take."""
    if isinstance(value, np.ndarray):
        return int(value.nbytes)
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    elif hasattr(value, "get_params"):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(size_of, value)) if isinstance(value, list | tuple) else 0


class Worker:
    def __init__(self, settings: PoolSettings) -> None:
        install_on_actor(settings.code)
        self._settings = settings
        self._recent: OrderedDict[str, tuple[Any, int]] = OrderedDict()

    def ping(self) -> None:
        """Answers once the worker has been placed and has started."""

    def run(self, pack: list[tuple[Parcel, list[Shared]]]) -> tuple[list[Any], float]:
        """Each job's result, and the seconds that they took together."""
        began = time.perf_counter()
        results = (self._attempt(cloudpickle.loads(parcel.job), needs) for parcel, needs in pack)
        sealed = [result if isinstance(result, Lost | OutOfMemory) else cloudpickle.dumps(result) for result in results]
        return sealed, time.perf_counter() - began

    def make(self, recipe: Job, needs: list[Shared]) -> tuple[Any, Any]:
        """The value, which stays in the object store, and its size or else what went wrong."""
        value = self._attempt(recipe, needs)
        return (None, value) if isinstance(value, Failure | Lost | OutOfMemory) else (value, size_of(value))

    def _attempt(self, job: Any, needs: list[Shared]) -> Any:
        values = []
        for need in needs:
            try:
                values.append(self._value(need))
            except ray.exceptions.RayError:
                return Lost(need.key)
        if self._settings.workers_per_fit > 1 and isinstance(job, Fit) and isinstance(job.learner, LightningLearner):
            job = replace(job, learner=DistributedLearner(job.learner, self._settings))
        try:
            return job.run(*values, device="cuda" if self._settings.gpus else "cpu")
        except Exception as error:
            # torch's class for it is matched by name, since most workers never import torch.
            if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
                self._recent.clear()
                return OutOfMemory(f"it ran out of memory ({error})")
            return Failure.of(error)

    def _value(self, shared: Shared) -> Any:
        if shared.key not in self._recent:
            self._recent[shared.key] = ray.get(shared.reference), shared.size
            # Holding a value pins it in the object store, so only a few are held.
            while len(self._recent) > 1 and (
                len(self._recent) > _RECENT_VALUES or sum(size for _, size in self._recent.values()) > _RECENT_BYTES
            ):
                self._recent.popitem(last=False)
        self._recent.move_to_end(shared.key)
        return self._recent[shared.key][0]
