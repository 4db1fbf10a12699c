"""Keeps as many workers as the queue needs and the sweep's share allows, as nodes and other sweeps come and go."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import ray

from aerotune.cluster.settings import PoolSettings
from aerotune.cluster.worker import Worker

_CHECK_SECONDS, _IDLE_SECONDS, _TURN_SECONDS = 1, 30, 20
_WARM_AT_START = 8
_FAILED_STARTS = 10


class Crew:
    """`work(worker)` gives a worker one pack, if one comes within a second, and says whether it did."""

    def __init__(
        self, settings: PoolSettings, waiting: Callable[[], int], work: Callable[[Any], Awaitable[bool]]
    ) -> None:
        self._settings, self._waiting, self._work = settings, waiting, work
        self._tasks: set[asyncio.Task[None]] = set()
        self._share = self._most = 1
        self._taking_turns, self._failed_starts = False, 0
        self.ready = 0
        self.broken: asyncio.Future[str] = asyncio.Future()

    async def manage(self) -> None:
        await asyncio.to_thread(self._survey)
        self._hire(0 if self._settings.beside_gpus else min(self._share, _WARM_AT_START))
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            if self._settings.shared:
                await asyncio.to_thread(self._survey)
            # A worker that cannot be placed yet is how the autoscaler learns that work waits.
            self._hire(min(self._most - len(self._tasks), self._waiting() - (len(self._tasks) - self.ready)))

    def _survey(self) -> None:
        settings, sweeps = self._settings, 1
        slots = settings.slots(ray.cluster_resources())
        if settings.shared:
            actors: list[Any] = ray.util.list_named_actors(all_namespaces=True)
            sweeps = max(1, sum(actor["name"].startswith(settings.name_prefix) for actor in actors))
        if settings.beside_gpus:
            # They only use what is spare: half, where another sweep may want it. They never grow the cluster.
            share = most = slots // (sweeps + settings.shared)
        else:
            share = max(1, math.ceil(slots / sweeps))
            most = 2 * share if settings.shared and sweeps == 1 else share
        self._share, self._most = (min(count, settings.limit or count) for count in (share, most))
        self._taking_turns = sweeps > max(1, slots)

    def _hire(self, count: int) -> None:
        for _ in range(count):
            self._tasks.add(asyncio.create_task(self._employ()))

    async def _employ(self) -> None:
        settings, alone = self._settings, self._settings.workers_per_fit == 1 or self._settings.beside_gpus
        # The worker of a distributed fit only launches it. Ray Train takes the cores and GPUs.
        options = {"num_cpus": int(alone), "num_gpus": int(alone and settings.gpus)}
        worker: Any = ray.remote(Worker).options(**options).remote(settings)
        try:
            if await self._started(worker):
                self.ready += 1
                try:
                    await self._serve(worker)
                finally:
                    self.ready -= 1
        finally:
            self._tasks.discard(asyncio.current_task())
            ray.kill(worker)

    async def _started(self, worker: Any) -> bool:
        answer, needed = asyncio.ensure_future(worker.ping.remote()), time.monotonic()
        while not (await asyncio.wait([answer], timeout=_CHECK_SECONDS))[0]:
            needed = time.monotonic() if self._waiting() else needed
            if len(self._tasks) > self._most or time.monotonic() - needed > _IDLE_SECONDS:
                return False
        error = answer.exception()
        self._failed_starts = self._failed_starts + 1 if error else 0
        if self._failed_starts >= _FAILED_STARTS and not self.ready and not self.broken.done():
            self.broken.set_result(str(error).strip().splitlines()[-1])
        return not error

    async def _serve(self, worker: Any) -> None:
        began = busy = time.monotonic()
        with suppress(ray.exceptions.RayError):
            while self.ready <= self._most and time.monotonic() - busy < _IDLE_SECONDS:
                if await self._work(worker):
                    busy = time.monotonic()
                if self._taking_turns and time.monotonic() - began > _TURN_SECONDS:
                    return
