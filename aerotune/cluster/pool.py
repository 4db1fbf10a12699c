"""The one pool of warm workers that all trials share.

It lives outside the trials' placement groups: a trial's own child actors would wait forever for the
bundle that their parent holds, or idle while other trials queue.
"""

import asyncio
import math
from collections import OrderedDict, defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import ray

from aerotune.cluster.crew import Crew
from aerotune.cluster.disk_cache import DiskCache
from aerotune.cluster.parcels import Parcel
from aerotune.cluster.settings import PoolSettings
from aerotune.cluster.worker import Lost, OutOfMemory, Shared, size_of
from aerotune.errors import AerotuneError
from aerotune.trainables.recipes import Failure, Recipe

# Quick fits travel together until a call lasts this long, which makes its round trip negligible.
_PACK_SECONDS = 0.05
_ATTEMPTS = 6
_MAX_VALUES = 4096


@dataclass
class _Waiting:
    job: Parcel | Recipe
    needs: list[Shared]
    result: asyncio.Future[Any] = field(default_factory=asyncio.Future)
    attempts: int = 0

    @property
    def travels_alone(self) -> bool:
        # A job that was on a worker that died may be what killed it.
        return isinstance(self.job, Recipe) or self.attempts > 0


class Pool:
    """An asynchronous Ray actor. It makes each recipe once, and hands queued jobs to whichever worker is free."""

    def __init__(self, settings: PoolSettings, memory_budget: int) -> None:
        self._settings = settings
        self._disk, self._memory_budget = DiskCache(settings.cache_folder), memory_budget
        # Calls to an asynchronous actor can overtake each other, so a job may come before its source.
        self._sources: defaultdict[str, asyncio.Future[Shared | Failure]] = defaultdict(asyncio.Future)
        self._managing: asyncio.Task[None] | None = None
        self._values: OrderedDict[str, asyncio.Task[Shared | Failure]] = OrderedDict()
        self._queue: deque[_Waiting] = deque()
        self._work_waits = asyncio.Event()
        self._seconds_per_job = _PACK_SECONDS

    async def start(self) -> None:
        if self._managing is None:
            self._crew = Crew(self._settings, lambda: len(self._queue), self._work)
            self._managing = asyncio.create_task(self._crew.manage())

    async def provide(self, source: Shared) -> None:
        self._sources[source.key].set_result(source)

    async def run(self, jobs: Sequence[Parcel]) -> list[Any]:
        """Each job's sealed result, or a `Failure` in its place."""
        await self.start()
        results: Any = asyncio.gather(*map(self._submit, jobs))
        await asyncio.wait([results, self._crew.broken], return_when=asyncio.FIRST_COMPLETED)
        if not results.done():
            raise AerotuneError(f"No worker can start: {self._crew.broken.result()} Try `aerotune cluster check`.")
        return list(results.result())

    async def _submit(self, job: Parcel | Recipe) -> Any:
        while True:
            pending = [self._value(need) if need.make else self._sources[need.key] for need in job.needs]
            needs = [await need for need in pending]
            if failure := next((need for need in needs if isinstance(need, Failure)), None):
                return failure
            waiting = _Waiting(job, [need for need in needs if isinstance(need, Shared)])
            # Fits wait for recipes, so recipes go first.
            (self._queue.appendleft if isinstance(job, Recipe) else self._queue.append)(waiting)
            self._work_waits.set()
            result = await waiting.result
            if not isinstance(result, Lost):
                return result
            if result.key in self._sources:
                raise AerotuneError("Ray has lost the data that the driver gave it. Run the same command again.")
            # Unless another job has already asked for it to be made again.
            if self._values.get(result.key) in pending:
                del self._values[result.key]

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
            with suppress(ray.exceptions.RayError):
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

    async def _work(self, worker: Any) -> bool:
        if not self._queue:
            self._work_waits.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._work_waits.wait()
        if not self._queue:
            return False
        pack = self._next_pack()
        try:
            results = await self._call(worker, pack)
        except ray.exceptions.RayError as error:
            for waiting in pack:
                self._retry(waiting, str(error))
            raise
        for waiting, result in zip(pack, results, strict=True):
            if isinstance(result, OutOfMemory):
                self._retry(waiting, result.message)
            else:
                waiting.result.set_result(result)
        return True

    def _next_pack(self) -> list[_Waiting]:
        # No worker takes more than its share, so the folds of one round spread over the pool.
        size = min(math.ceil(len(self._queue) / self._crew.ready), _PACK_SECONDS / self._seconds_per_job)
        pack = [self._queue.popleft()]
        while len(pack) + 1 <= size and not pack[0].travels_alone and not self._queue[0].travels_alone:
            pack.append(self._queue.popleft())
        return pack

    async def _call(self, worker: Any, pack: list[_Waiting]) -> list[Any]:
        if isinstance(recipe := pack[0].job, Recipe):
            value, report = worker.make.options(num_returns=2).remote(recipe, pack[0].needs)
            size = await report
            return [Shared(recipe.key, value, size) if isinstance(size, int) else size]
        results, seconds = await worker.run.remote([(waiting.job, waiting.needs) for waiting in pack])
        # Quick to learn of slow fits, and slow to trust quick ones.
        self._seconds_per_job = max(seconds / len(pack), 0.7 * min(self._seconds_per_job, _PACK_SECONDS), 1e-6)
        return list(results)

    def _retry(self, waiting: _Waiting, error: str) -> None:
        waiting.attempts += 1
        if waiting.attempts < _ATTEMPTS:
            self._queue.appendleft(waiting)
            self._work_waits.set()
        else:
            waiting.result.set_result(
                Failure(f"its worker failed {_ATTEMPTS} times: {error.strip().splitlines()[-1]}", error)
            )
