"""Extracted features on disk, so that later sweeps on the same recordings skip the work."""

import os
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors import numpy as safetensors

from aerotune.arrays import State

BUDGET_BYTES = 4 * 2**30


class DiskCache:
    """Only ever a short cut: a file that cannot be read or written is a miss."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written = BUDGET_BYTES

    def read(self, key: str) -> State | None:
        with suppress(OSError, SafetensorError):
            os.utime(self._folder / key)
            return safetensors.load_file(self._folder / key)
        return None

    def write(self, key: str, value: State) -> None:
        partial = self._folder / f"{key}.{os.getpid()}.partial"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._written += partial.write_bytes(safetensors.save(value))
            partial.replace(self._folder / key)
            if self._written > BUDGET_BYTES // 8:
                self._drop_least_used()
        except OSError:
            with suppress(OSError):
                partial.unlink()

    def _drop_least_used(self) -> None:
        self._written, total = 0, 0
        for path in sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime):
            total += path.stat().st_size
            if total > BUDGET_BYTES:
                path.unlink()
