"""Where aerotune keeps its state."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    folder: Path

    @classmethod
    def current(cls) -> "Home":
        # Absolute, since Ray's actors work in other folders.
        return cls(Path(os.environ.get("AEROTUNE_HOME") or ".aerotune").expanduser().resolve())

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def remote(self) -> Path:
        return self.folder / "remote"

    @property
    def flights(self) -> Path:
        return self.folder / "flights.db"

    @property
    def artifacts(self) -> Path:
        return self.folder / "artifacts"

    @property
    def database(self) -> Path:
        return self.folder / "mlflow.db"

    def record(self, sweep: str) -> Path:
        return self.folder / "sweeps" / sweep / "record.db"

    def sweeps(self) -> list[str]:
        return sorted(record.parent.name for record in self.folder.glob("sweeps/*/record.db"))
