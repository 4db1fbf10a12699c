"""The one pool of warm workers that all trials share.

It lives outside the trials' placement groups: a trial's own child actors would wait forever for the
bundle that their parent holds, or idle while other trials queue.
"""

import asyncio
import math
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray

from aerotune.cluster.disk_cache import DiskCache
from aerotune.cluster.worker import Shared, Worker, size_of
from aerotune.trainables.recipes import Failure, Job, Recipe

# Quick fits travel together until a call lasts this long, which makes its round trip negligible.
_PACK_SECONDS = 0.05
_ATTEMPTS = 3
_MAX_VALUES = 4096


@dataclass
class _Waiting:
    job: Job
    needs: list[Shared]
    result: asyncio.Future[Any] = field(default_factory=asyncio.Future)
    attempts: int = 0

    @property
    def travels_alone(self) -> bool:
        # A job that was on a worker that died may be what killed it.
        return isinstance(self.job, Recipe) or self.attempts > 0


class Pool:
    """An asynchronous Ray actor. It makes each recipe once, and hands queued jobs to whichever worker is free."""

    def __init__(self, workers: int, gpus: bool, cache_folder: Path, memory_budget: int) -> None:
        self._workers, self._gpus = workers, gpus
        self._disk, self._memory_budget = DiskCache(cache_folder), memory_budget
        self._sources: dict[str, Shared] = {}
        self._values: OrderedDict[str, asyncio.Task[Shared | Failure]] = OrderedDict()
        self._queue: deque[_Waiting] = deque()
        self._work_waits = asyncio.Event()
        self._seconds_per_job = _PACK_SECONDS
        self._serving: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        self._serving = [asyncio.create_task(self._serve()) for _ in range(self._workers)]

    async def provide(self, source: Shared) -> None:
        self._sources[source.key] = source

    async def run(self, jobs: Sequence[Job]) -> list[Any]:
        """Each job's result, or a `Failure` in its place."""
        return await asyncio.gather(*map(self._submit, jobs))

    async def _submit(self, job: Job) -> Any:
        pending = [self._sources.get(need.key) or self._value(need) for need in job.needs]
        needs = [need if isinstance(need, Shared) else await need for need in pending]
        if failure := next((need for need in needs if isinstance(need, Failure)), None):
            return failure
        waiting = _Waiting(job, [need for need in needs if isinstance(need, Shared)])
        # Fits wait for recipes, so recipes go first.
        (self._queue.appendleft if isinstance(job, Recipe) else self._queue.append)(waiting)
        self._work_waits.set()
        return await waiting.result

    def _value(self, recipe: Recipe) -> asyncio.Task[Shared | Failure]:
        if recipe.key not in self._values:
            self._forget_least_used()
            self._values[recipe.key] = asyncio.create_task(self._make(recipe))
        self._values.move_to_end(recipe.key)
        return self._values[recipe.key]

    async def _make(self, recipe: Recipe) -> Shared | Failure:
        if recipe.keep and (stored := self._disk.read(recipe.key)) is not None:
            return Shared(recipe.key, ray.put(stored), size_of(stored))
        made: Shared | Failure = await self._submit(recipe)
        if recipe.keep and isinstance(made, Shared):
            self._disk.write(recipe.key, await made.reference)
        return made

    def _forget_least_used(self) -> None:
        """Jobs that still need a forgotten value hold their own reference to it."""
        total = 0
        for count, (key, task) in enumerate(reversed(list(self._values.items()))):
            if task.done():
                total += getattr(task.result(), "size", 0)
                if total > self._memory_budget or count > _MAX_VALUES:
                    del self._values[key]

    async def _serve(self) -> None:
        def new_worker() -> Any:
            options = {"num_cpus": 1, "num_gpus": int(self._gpus)}
            return ray.remote(Worker).options(**options).remote("cuda" if self._gpus else "cpu")

        worker = new_worker()
        while True:
            pack = await self._next_pack()
            try:
                results = await self._call(worker, pack)
            except ray.exceptions.RayError as error:
                if not isinstance(error, ray.exceptions.RayTaskError):
                    worker = new_worker()
                self._retry(pack, error)
            else:
                for waiting, result in zip(pack, results, strict=True):
                    waiting.result.set_result(result)

    async def _next_pack(self) -> list[_Waiting]:
        while not self._queue:
            self._work_waits.clear()
            await self._work_waits.wait()
        # No worker takes more than its share, so the folds of one round spread over the pool.
        size = min(math.ceil(len(self._queue) / self._workers), _PACK_SECONDS / self._seconds_per_job)
        pack = [self._queue.popleft()]
        while len(pack) + 1 <= size and not pack[0].travels_alone and not self._queue[0].travels_alone:
            pack.append(self._queue.popleft())
        return pack

    async def _call(self, worker: Any, pack: list[_Waiting]) -> list[Any]:
        if isinstance(recipe := pack[0].job, Recipe):
            value, report = worker.make.options(num_returns=2).remote(recipe, pack[0].needs)
            size = await report
            return [size if isinstance(size, Failure) else Shared(recipe.key, value, size)]
        results, seconds = await worker.run.remote([(waiting.job, waiting.needs) for waiting in pack])
        # Quick to learn of slow fits, and slow to trust quick ones.
        self._seconds_per_job = max(seconds / len(pack), 0.7 * min(self._seconds_per_job, _PACK_SECONDS), 1e-6)
        return list(results)

    def _retry(self, pack: list[_Waiting], error: Exception) -> None:
        for waiting in pack:
            waiting.attempts += 1
            if waiting.attempts < _ATTEMPTS:
                self._queue.appendleft(waiting)
            else:
                cause = str(error).strip().splitlines()[-1]
                waiting.result.set_result(Failure(f"its worker failed {_ATTEMPTS} times: {cause}", str(error)))
        self._work_waits.set()
