"""What a sweep asks of its pool."""

from dataclasses import dataclass
from pathlib import Path

from aerotune.cluster.user_code import Sources


@dataclass(frozen=True)
class PoolSettings:
    gpus: bool
    limit: int | None  # of workers
    workers_per_fit: int
    shared: bool  # whether the cluster can grow, and can have other sweeps on it
    cache_folder: Path
    code: Sources
    beside_gpus: bool = False  # for workers that prepare data for a pool of GPUs

    @property
    def name_prefix(self) -> str:
        """Pools find each other by their actors' names, to share the cluster out."""
        return f"aerotune-{'gpu' if self.gpus else 'cpu'}-pool-"

    def slots(self, resources: dict[str, float]) -> int:
        """How many fits these resources can run at once."""
        cores = int(resources.get("CPU", 0))
        if self.beside_gpus:
            return max(0, cores - int(resources.get("GPU", 0)))
        return (min(cores, int(resources.get("GPU", 0))) if self.gpus else cores) // self.workers_per_fit
