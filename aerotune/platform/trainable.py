"""What runs on Tune's actors. They only coordinate, so they are few, small and reused."""

from functools import partial
from typing import Any

import ray
from ray import tune

from aerotune.cluster.parcels import run_on
from aerotune.cluster.user_code import Sources, install_on_actor
from aerotune.platform.cost import Cost
from aerotune.platform.stepping import take_steps
from aerotune.trainables.catalogue import find_method


class CohortTrainable(tune.Trainable):
    """Takes a trial, or a cohort of trials, through its steps. It keeps no state that a restart would lose."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], method: str, code: Sources, data: Any, cost: Cost | None, broker: Any
    ) -> None:
        install_on_actor(code)
        self._method, self._data, self._broker = find_method(method), data, broker
        self._cost = cost
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._cohort, self._letter = new_config["cohort"], -1
        return True

    def step(self) -> dict[str, Any]:
        self._letter, orders = ray.get(self._broker.collect.remote(self._cohort, self._letter))
        if not orders:
            return {"done": True}
        return {"reports": take_steps(self._method, self._data, orders, partial(run_on, self._broker), self._cost)}
