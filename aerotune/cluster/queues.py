"""Work that waits for a worker, and how it is cut into packs."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aerotune.cluster.parcels import Parcel
from aerotune.cluster.worker import Shared
from aerotune.trainables.recipes import Recipe

# Quick fits travel together until a call lasts this long, which makes its round trip negligible.
_PACK_SECONDS = 0.05
# An H100 runs 264 fits at once. A few times as many let short ones fill in around long ones.
_LARGEST_GPU_PACK = 1024


@dataclass
class Waiting:
    job: Parcel | Recipe
    needs: list[Shared]
    result: asyncio.Future[Any] = field(default_factory=asyncio.Future)
    attempts: int = 0


class Queues:
    """`pack_bytes` bounds the values that a pack needs, since a GPU worker holds them all at once."""

    def __init__(self, gpus: bool, pack_bytes: int) -> None:
        self._gpus, self._pack_bytes = gpus, pack_bytes
        self.recipes: deque[Waiting] = deque()
        self._in_turn: deque[Waiting] = deque()
        self._together: deque[Waiting] = deque()  # fits that a GPU trains in one launch
        self._arrival = asyncio.Event()
        self._seconds_per_job = _PACK_SECONDS
        self._together_went_last = False

    def __len__(self) -> int:
        return len(self.recipes) + len(self._in_turn) + len(self._together)

    def trains_together(self, waiting: Waiting) -> bool:
        return self._gpus and isinstance(waiting.job, Parcel) and waiting.job.packs_on_gpu

    def add(self, waiting: Waiting) -> None:
        if isinstance(waiting.job, Recipe):
            self.recipes.appendleft(waiting)
        else:
            queue = self._together if self.trains_together(waiting) else self._in_turn
            (queue.appendleft if waiting.attempts else queue.append)(waiting)
        self._arrival.set()

    async def take(self, choose: Callable[[], list[Waiting]]) -> list[Waiting]:
        """The pack that `choose` gives, now or within a second. It may be empty."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                while not (pack := choose()):
                    self._arrival.clear()
                    await self._arrival.wait()
                return pack
        return []

    def next_recipe(self) -> list[Waiting]:
        return [self.recipes.popleft()] if self.recipes else []

    def next_jobs(self, workers: int) -> list[Waiting]:
        # The two queues take turns, so that neither starves.
        together = bool(self._together) and not (self._in_turn and self._together_went_last)
        self._together_went_last = together
        queue = self._together if together else self._in_turn
        # No worker takes more than its share, so the folds of one round spread over the pool.
        most = _LARGEST_GPU_PACK if together else max(1, int(_PACK_SECONDS / self._seconds_per_job))
        pack: list[Waiting] = []
        keys, size = set[str](), 0
        for _ in range(min(math.ceil(len(queue) / workers), most)):
            new = {need.key: need.size for need in queue[0].needs if need.key not in keys}
            size += sum(new.values())
            # A job that was on a worker that died may be what killed it, so it travels alone.
            if pack and (pack[0].attempts or queue[0].attempts or (new and size > self._pack_bytes)):
                break
            keys |= new.keys()
            pack.append(queue.popleft())
        return pack

    def note_pace(self, seconds_per_job: float) -> None:
        """Quick to learn of slow jobs, and slow to trust quick ones."""
        self._seconds_per_job = max(seconds_per_job, 0.7 * min(self._seconds_per_job, _PACK_SECONDS), 1e-6)
