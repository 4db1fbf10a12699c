"""Everything that runs while sweeps do: Ray, the pool, and the process that logs to MLflow."""

from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from aerotune.cluster.settings import PoolSettings
from aerotune.platform.home import Home
from aerotune.platform.mirror_process import MirrorProcess
from aerotune.platform.sweep import Sweep

if TYPE_CHECKING:
    from aerotune.cluster.client import PoolClient


class Session:
    """Ray starts on first use, so a finished sweep is shown again without it. Sweeps can share a session."""

    def __init__(self, sweep: Sweep, address: str | None) -> None:
        self.home = Home.current()
        self.warnings: list[str] = []
        self._address, self._resources, self._code = address, sweep.file.resources, sweep.code
        self._device = sweep.file.resources.device if sweep.method.uses_gpu else "cpu"
        self._ray = ExitStack()

    def __enter__(self) -> "Session":
        self.mirror = MirrorProcess(self.home)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            with self._ray:
                self.warnings += filter(None, [self.pool.warning()] if "pool" in vars(self) else [])
        finally:
            self.warnings += filter(None, [self.mirror.close()])

    @cached_property
    def pool(self) -> "PoolClient":
        from aerotune.cluster.runtime import ray_runtime

        shared = self._ray.enter_context(ray_runtime(self._address))
        from aerotune.cluster.client import worker_pool

        limit, per_fit = self._resources.workers, self._resources.workers_per_fit
        settings = PoolSettings(False, limit and max(1, limit // per_fit), per_fit, shared, self.home.cache, self._code)
        return self._ray.enter_context(worker_pool(self._device, settings))
