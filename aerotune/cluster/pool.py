"""The one pool of warm workers that all trials share.

It lives outside the trials' placement groups: a trial's own child actors would wait forever for the
bundle that their parent holds, or idle while other trials queue.
"""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import ray

from aerotune.cluster.crew import Crew
from aerotune.cluster.disk_cache import DiskCache
from aerotune.cluster.parcels import Parcel
from aerotune.cluster.queues import Queues, Waiting
from aerotune.cluster.settings import PoolSettings
from aerotune.cluster.worker import Answer, Lost, OutOfMemory, Shared, size_of
from aerotune.errors import AerotuneError
from aerotune.trainables.recipes import Failure, Recipe

_ATTEMPTS = 6
_MAX_VALUES = 4096


class Pool:
    """An asynchronous Ray actor. It makes each recipe once, and hands queued jobs to whichever worker is free."""

    def __init__(self, settings: PoolSettings, memory_budget: int) -> None:
        self._settings = settings
        self._disk, self._memory_budget = DiskCache(settings.cache_folder), memory_budget
        # Calls to an asynchronous actor can overtake each other, so a job may come before its source.
        self._sources: defaultdict[str, asyncio.Future[Shared | Failure]] = defaultdict(asyncio.Future)
        self._managing: asyncio.Future[Any] | None = None
        self._values: OrderedDict[str, asyncio.Task[Shared | Failure]] = OrderedDict()
        self._sent: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()  # the keys that each worker may still hold
        self._queues = Queues(settings.gpus, memory_budget)
        self._kernel_problem: asyncio.Future[str] = asyncio.Future()

    async def start(self) -> None:
        if self._managing is None:
            self._crew = Crew(self._settings, lambda: len(self._queues), partial(self._work, self._next_pack))
            # A GPU has one worker. Preparation needs none, so it goes to the cores that are left.
            spare, queues = replace(self._settings, gpus=False, beside_gpus=True), self._queues
            self._helpers = Crew(spare, lambda: len(queues.recipes), partial(self._work, queues.next_recipe))
            crews = (self._crew, self._helpers) if self._settings.gpus else (self._crew,)
            self._managing = asyncio.gather(*(crew.manage() for crew in crews))

    async def kernel_problem(self) -> str:
        """Answers when a worker finds that it cannot use the GPU kernel."""
        return await self._kernel_problem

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
            waiting = Waiting(job, [need for need in needs if isinstance(need, Shared)])
            self._queues.add(waiting)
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

    async def _work(self, choose: Callable[[], list[Waiting]], worker: Any) -> bool:
        if not (pack := await self._queues.take(choose)):
            return False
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

    def _next_pack(self) -> list[Waiting]:
        # Fits wait for recipes, so recipes go first.
        recipe = [] if self._helpers.ready else self._queues.next_recipe()
        return recipe or self._queues.next_jobs(self._crew.ready)

    async def _call(self, worker: Any, pack: list[Waiting]) -> list[Any]:
        if isinstance(first := pack[0].job, Recipe):
            value, report = worker.make.options(num_returns=2).remote(first, pack[0].needs)
            size = await report
            return [Shared(first.key, value, size) if isinstance(size, int) else size]
        sent = self._sent.setdefault(worker, set())
        if len(sent) > _MAX_VALUES:
            sent.clear()
        results = await self._run_pack(worker, pack, sent)
        dropped = [at for at, result in enumerate(results) if isinstance(result, Lost) and result.key in sent]
        if dropped:
            sent.clear()
            again = await self._run_pack(worker, [pack[at] for at in dropped], sent)
            for at, result in zip(dropped, again, strict=True):
                results[at] = result
        sent.update(need.key for waiting in pack for need in waiting.needs)
        return results

    async def _run_pack(self, worker: Any, pack: list[Waiting], sent: set[str]) -> list[Any]:
        """Ray tracks each reference that a call carries, which can cost more than a fit. So those `sent` go by key."""
        jobs = [(each.job, [need.by_key() if need.key in sent else need for need in each.needs]) for each in pack]
        answer: Answer = await worker.run.remote(jobs)
        if not self._queues.trains_together(pack[0]):
            self._queues.note_pace(answer.seconds / len(pack))
        if answer.kernel_problems and not self._kernel_problem.done():
            self._kernel_problem.set_result(answer.kernel_problems[0])
        return answer.results

    def _retry(self, waiting: Waiting, error: str) -> None:
        waiting.attempts += 1
        if waiting.attempts < _ATTEMPTS:
            self._queues.add(waiting)
        else:
            waiting.result.set_result(
                Failure(f"its worker failed {_ATTEMPTS} times: {error.strip().splitlines()[-1]}", error)
            )
