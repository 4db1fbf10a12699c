"""Work described as plain data, so that a plan can be made in one process and carried out in another."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from aerotune.hashing import digest, source_digest


class Job(Protocol):
    """Something that a worker runs. Its result depends on nothing but itself and the values of `needs`."""

    @property
    def needs(self) -> tuple["Recipe", ...]: ...

    def run(self, *values: Any, device: str) -> Any: ...


@dataclass(frozen=True)
class Recipe:
    """A value that many fits share. The pool makes it once for each `key`.

    Without `make` it is a source, which the driver provides. A value to `keep` is a `State`, and is
    cached on disk for later sweeps.
    """

    key: str
    make: Callable[..., Any] | None = None
    settings: tuple[Any, ...] = ()
    needs: tuple["Recipe", ...] = ()
    keep: bool = False

    def run(self, *values: Any, device: str) -> Any:
        if self.make is None:
            raise LookupError(f"the source {self.key} was never provided")
        return self.make(*self.settings, *values)


def recipe(make: Callable[..., Any], *settings: Any, needs: tuple[Recipe, ...] = (), keep: bool = False) -> Recipe:
    """`make(*settings, *values of needs)`. The `repr` of each setting must show all that matters about it."""
    key = digest(source_digest(), make.__module__, make.__qualname__, settings, [need.key for need in needs])
    return Recipe(key, make, settings, needs, keep)


class TrialError(Exception):
    """These settings cannot give a model on this data. The trial fails, and the sweep goes on."""


class ScreenedOutError(TrialError):
    """These settings are not worth training. The trial counts as pruned."""


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a job that raised, so that it never fails its pack."""

    message: str
    details: str = ""
    screened_out: bool = False

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, TrialError):
            return cls(str(error), screened_out=isinstance(error, ScreenedOutError))
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def is_out_of_memory(error: Exception) -> bool:
    # torch's class for it is matched by name, since most workers never import torch.
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
