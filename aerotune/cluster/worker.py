"""A warm process that runs jobs: fits, preparation and scoring."""

import time
from collections import OrderedDict
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
import ray

from aerotune.trainables.recipes import Failure, Job

_RECENT_VALUES, _RECENT_BYTES = 64, 256 * 2**20


@dataclass(frozen=True)
class Shared:
    """A recipe's value in Ray's object store."""

    key: str
    reference: Any
    size: int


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
    def __init__(self, device: str) -> None:
        self._device = device
        self._recent: OrderedDict[str, tuple[Any, int]] = OrderedDict()

    def run(self, pack: list[tuple[Job, list[Shared]]]) -> tuple[list[Any], float]:
        """Each job's result, and the seconds that they took together."""
        began = time.perf_counter()
        return [self._attempt(*entry) for entry in pack], time.perf_counter() - began

    def make(self, recipe: Job, needs: list[Shared]) -> tuple[Any, int | Failure]:
        """The value, which stays in the object store, and its size."""
        value = self._attempt(recipe, needs)
        return (None, value) if isinstance(value, Failure) else (value, size_of(value))

    def _attempt(self, job: Job, needs: list[Shared]) -> Any:
        values = [self._value(need) for need in needs]
        try:
            return job.run(*values, device=self._device)
        except Exception as error:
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
