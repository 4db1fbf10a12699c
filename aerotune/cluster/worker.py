"""A warm process that runs jobs: fits, preparation and scoring."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import ray
from ray import cloudpickle

from aerotune.cluster.distributed import DistributedLearner
from aerotune.cluster.parcels import Parcel
from aerotune.cluster.settings import PoolSettings
from aerotune.cluster.user_code import install_on_actor
from aerotune.recent import Recent
from aerotune.trainables.fits import Fit
from aerotune.trainables.learners.lightning import LightningLearner
from aerotune.trainables.recipes import Failure, Job, is_out_of_memory

if TYPE_CHECKING:
    from aerotune.trainables.gpu.packs import GpuPacks

_RECENT_VALUES, _RECENT_BYTES = 1024, 256 * 2**20


@dataclass(frozen=True)
class Shared:
    """A recipe's value in Ray's object store."""

    key: str
    reference: Any
    size: int

    def by_key(self) -> "Shared":
        """For a worker that has fetched it before."""
        return Shared(self.key, None, self.size)

    def fetch(self) -> tuple[Any, int]:
        if self.reference is None:
            raise KeyError(self.key)
        return ray.get(self.reference), self.size


@dataclass(frozen=True)
class Lost:
    """A job's answer when a value that it needs has gone: with its node, or from the worker's own memory."""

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


class Answer(NamedTuple):
    results: list[Any]
    seconds: float  # that the jobs took together
    kernel_problems: Sequence[str]


class Worker:
    def __init__(self, settings: PoolSettings) -> None:
        install_on_actor(settings.code)
        self._settings = settings
        # Holding a value pins it in the object store, so only so many are held.
        self._recent: Recent[Any] = Recent(_RECENT_VALUES, _RECENT_BYTES)
        self._gpu_packs: GpuPacks | None = None
        self._kernel_problems: list[str] = []

    def ping(self) -> None:
        """Answers once the worker has been placed and has started."""

    def run(self, pack: list[tuple[Parcel, list[Shared]]]) -> Answer:
        began = time.perf_counter()
        jobs = [(cloudpickle.loads(parcel.job), needs) for parcel, needs in pack]
        done = self._together(jobs) if self._settings.gpus and pack[0][0].packs_on_gpu else [None] * len(jobs)
        results = (result or self._attempt(*job) for job, result in zip(jobs, done, strict=True))
        sealed = [result if isinstance(result, Lost | OutOfMemory) else cloudpickle.dumps(result) for result in results]
        return Answer(sealed, time.perf_counter() - began, self._kernel_problems)

    def make(self, recipe: Job, needs: list[Shared]) -> tuple[Any, Any]:
        """The value, which stays in the object store, and its size or else what went wrong."""
        value = self._attempt(recipe, needs)
        return (None, value) if isinstance(value, Failure | Lost | OutOfMemory) else (value, size_of(value))

    def _together(self, jobs: list[tuple[Any, list[Shared]]]) -> list[Any]:
        """The results of the jobs that the GPU kernel takes, and None for the others."""
        try:
            from aerotune.trainables.gpu.packs import GpuPacks
        except ImportError as error:
            self._kernel_problems = [f"it cannot be imported ({error})"]
            return [None] * len(jobs)
        self._gpu_packs = self._gpu_packs or GpuPacks()
        pack = [(job, self._values(needs)) for job, needs in jobs]
        results = iter(self._gpu_packs.run([(job, values) for job, values in pack if not isinstance(values, Lost)]))
        self._kernel_problems = self._gpu_packs.problems
        return [values if isinstance(values, Lost) else next(results) for _, values in pack]

    def _attempt(self, job: Any, needs: list[Shared]) -> Any:
        if isinstance(values := self._values(needs), Lost):
            return values
        if self._settings.workers_per_fit > 1 and isinstance(job, Fit) and isinstance(job.learner, LightningLearner):
            job = replace(job, learner=DistributedLearner(job.learner, self._settings))
        try:
            return job.run(*values, device="cuda" if self._settings.gpus else "cpu")
        except Exception as error:
            if is_out_of_memory(error):
                self._recent.clear()
                self._gpu_packs = None
                return OutOfMemory(f"it ran out of memory ({error})")
            return Failure.of(error)

    def _values(self, needs: list[Shared]) -> list[Any] | Lost:
        values = []
        for need in needs:
            try:
                values.append(self._recent.get(need.key, need.fetch))
            except (ray.exceptions.RayError, KeyError):
                return Lost(need.key)
        return values
