"""The driver's handle on the pool."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal

import ray

from aerotune.cluster.mailbox import Mailbox
from aerotune.cluster.parcels import run_on
from aerotune.cluster.pool import Pool
from aerotune.cluster.settings import PoolSettings
from aerotune.cluster.user_code import install_on_actor
from aerotune.cluster.worker import Shared, size_of
from aerotune.errors import AerotuneError, InputError
from aerotune.trainables.recipes import Job, Recipe

Device = Literal["auto", "cpu", "gpu"]


class Broker(Pool, Mailbox):
    """Both in one actor, since a process takes a second to start."""

    def __init__(self, settings: PoolSettings, memory_budget: int) -> None:
        # A recipe may name the user's own extractor.
        install_on_actor(settings.code)
        Pool.__init__(self, settings, memory_budget)
        Mailbox.__init__(self)


class PoolClient:
    def __init__(self, broker: Any, workers: int, gpus: bool) -> None:
        self.broker, self.workers, self.gpus = broker, workers, gpus
        self._kernel_problem = broker.kernel_problem.remote() if gpus else None
        self._provided: set[str] = set()

    def provide(self, source: Recipe, read: Callable[[], Any]) -> None:
        """Put a source's value in the object store, from where it goes to each node once."""
        if source.key not in self._provided:
            value = read()
            self.broker.provide.remote(Shared(source.key, ray.put(value), size_of(value)))
            self._provided.add(source.key)

    def warning(self) -> str | None:
        """What the user should know about how the workers train."""
        with suppress(ray.exceptions.RayError):
            if self._kernel_problem and ray.wait([self._kernel_problem], timeout=0)[0]:
                return (
                    f"The GPU kernel is not used: {ray.get(self._kernel_problem)}. Plain PyTorch trains instead, which "
                    "is far slower. For small networks, set `resources.device: cpu`."
                )
        return None

    def run(self, jobs: Sequence[Job]) -> list[Any]:
        try:
            return run_on(self.broker, jobs)
        except ray.exceptions.RayError as error:
            raise AerotuneError(
                f"Ray failed: {str(error).strip().splitlines()[-1]} Run the same command again to resume."
            ) from None


def on_this_node() -> dict[str, float]:
    """A resource request that keeps a coordinating actor beside the driver, without taking a core."""
    node = ray.get_runtime_context().get_node_id()
    address = next(entry["NodeManagerAddress"] for entry in ray.nodes() if entry["NodeID"] == node)
    return {f"node:{address}": 0.001}


@contextmanager
def worker_pool(device: Device, wanted: PoolSettings) -> Iterator[PoolClient]:
    """A worker for each GPU, or else for each core."""
    resources = ray.cluster_resources()
    settings = replace(wanted, gpus=device == "gpu" or (device == "auto" and "GPU" in resources))
    slots = settings.slots(resources)
    # A shared cluster may have scaled down to nothing, and will grow once workers are asked for.
    if not slots and not settings.shared:
        unit = "GPU" if settings.gpus else "CPU"
        raise InputError(
            f"A fit needs {settings.workers_per_fit} {unit}, but this machine has {resources.get(unit, 0):g}. "
            "Change `resources`."
        )
    workers = max(1, min(slots, settings.limit or slots))
    budget = min(int(resources["object_store_memory"]) // 3, 2**30 * max(1, workers // 2))
    options = {
        "num_cpus": 0,
        "resources": on_this_node(),
        "max_concurrency": 100_000,
        "name": settings.name_prefix + uuid.uuid4().hex,
    }
    broker: Any = ray.remote(Broker).options(**options).remote(settings, budget)
    try:
        broker.start.remote()
        yield PoolClient(broker, workers, settings.gpus)
    finally:
        ray.kill(broker)
