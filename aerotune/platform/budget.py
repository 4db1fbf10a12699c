"""When a sweep stops opening trials."""

import time
from collections.abc import Iterable

from aerotune.platform.record import Trial
from aerotune.platform.sweep_file import SearchSpec

# If this many trials fail before any gives a model, the cause is not in their settings.
_HOPELESS = 8


class Budget:
    """Apart from the clock, it depends only on the finished trials and their order, so it survives a restart."""

    def __init__(self, search: SearchSpec, trials: int, known: Iterable[Trial]) -> None:
        self._search, self._trials, self._began = search, trials, time.monotonic()
        self._best: float | None = None
        self._since_best = self._failed = 0
        for trial in sorted((trial for trial in known if trial.ended), key=lambda trial: trial.ticket):
            self.note(trial)

    def note(self, finished: Trial) -> None:
        self._failed += finished.status == "failed"
        self._since_best += 1
        if (
            finished.status != "failed"
            and finished.score is not None
            and (self._best is None or finished.score > self._best)
        ):
            self._best, self._since_best = finished.score, 0

    @property
    def out_of_time(self) -> bool:
        return self._search.minutes is not None and time.monotonic() - self._began > 60 * self._search.minutes

    def spent(self, opened: int) -> str | None:
        """The budget that allows no more trials, if there is one."""
        search, best = self._search, self._best
        if opened >= self._trials:
            return "trials"
        if best is None:
            return "failures" if self._failed >= _HOPELESS else None
        if search.target is not None and best >= search.target:
            return "target"
        if search.patience is not None and self._since_best >= search.patience:
            return "patience"
        return "minutes" if self.out_of_time else None
