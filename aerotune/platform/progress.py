"""What a running sweep tells whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    name: str
    activity: str
    done: int = 0
    total: int = 0
    metric: str = ""
    best: float | None = None
    seconds_left: float | None = None
    warning: str | None = None


Watcher = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """The watcher of a sweep that nobody watches."""
