"""The driver's handle on the pool."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import ray

from aerotune.cluster.mailbox import Mailbox
from aerotune.cluster.pool import Pool
from aerotune.cluster.worker import Shared, size_of
from aerotune.errors import InputError
from aerotune.trainables.recipes import Job, Recipe

Device = Literal["auto", "cpu", "gpu"]


class Broker(Pool, Mailbox):
    """Both in one actor, since a process takes a second to start."""

    def __init__(self, *pool_settings: Any) -> None:
        Pool.__init__(self, *pool_settings)
        Mailbox.__init__(self)


class PoolClient:
    def __init__(self, broker: Any, workers: int) -> None:
        self.broker, self.workers = broker, workers
        self._provided: set[str] = set()

    def provide(self, source: Recipe, read: Callable[[], Any]) -> None:
        """Put a source's value in the object store, from where it goes to each node once."""
        if source.key not in self._provided:
            value = read()
            self.broker.provide.remote(Shared(source.key, ray.put(value), size_of(value)))
            self._provided.add(source.key)

    def run(self, jobs: Sequence[Job]) -> list[Any]:
        results: list[Any] = ray.get(self.broker.run.remote(jobs))
        return results


def on_this_node() -> dict[str, float]:
    """A resource request that keeps a coordinating actor beside the driver, without taking a core."""
    node = ray.get_runtime_context().get_node_id()
    address = next(entry["NodeManagerAddress"] for entry in ray.nodes() if entry["NodeID"] == node)
    return {f"node:{address}": 0.001}


@contextmanager
def worker_pool(device: Device, limit: int | None, cache_folder: Path) -> Iterator[PoolClient]:
    """A worker for each GPU, or else for each core, up to `limit`."""
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0)) if device != "cpu" else 0
    if device == "gpu" and not gpus:
        raise InputError("resources.device is 'gpu', but Ray finds no GPU. Use 'auto' or 'cpu'.")
    available = max(1, min(gpus, int(resources.get("CPU", 1))) or int(resources.get("CPU", 1)))
    workers = min(available, limit or available)
    budget = min(int(resources["object_store_memory"]) // 3, 2**30 * max(1, workers // 2))
    options = {"num_cpus": 0, "resources": on_this_node(), "max_concurrency": 100_000}
    broker: Any = ray.remote(Broker).options(**options).remote(workers, bool(gpus), cache_folder, budget)
    try:
        broker.start.remote()
        yield PoolClient(broker, workers)
    finally:
        ray.kill(broker)
