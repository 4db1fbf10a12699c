"""A model's size or latency, as a second objective."""

import time
from dataclasses import dataclass, replace
from typing import Any

from aerotune.arrays import State
from aerotune.trainables.model import Model
from aerotune.trainables.recipes import Recipe

_TIMINGS = 5


@dataclass(frozen=True)
class Cost:
    """A job for the pool. Size is bytes of weights. Latency is milliseconds for one call on raw input, on a CPU."""

    kind: str
    model: Model

    @property
    def needs(self) -> tuple[Recipe, ...]:
        return ()

    def of(self, params: dict[str, Any], state: State) -> "Cost":
        return replace(self, model=replace(self.model, params=params, state=state))

    def run(self, *values: object, device: str) -> float:
        if self.kind == "size":
            return float(sum(values.nbytes for values in self.model.weights.values()))
        probe, times = self.model.probe(typical=True), []
        for _ in range(_TIMINGS):
            began = time.perf_counter()
            self.model.answer(probe)
            times.append(time.perf_counter() - began)
        return 1000 * min(times)
