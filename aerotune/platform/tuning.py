"""Runs a search as Ray Tune trials.

A Tune actor costs 110 MB and a second or two, so there are only a few lanes of them. With no more
trials in flight than lanes, a Tune trial is one trial. Beyond that, each carries a cohort.
"""

import itertools
import logging
import os
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any
from unittest import mock

from ray import tune

from aerotune.cluster.client import PoolClient, on_this_node
from aerotune.errors import AerotuneError
from aerotune.platform.cost import Cost
from aerotune.platform.search import Search
from aerotune.platform.stepping import Order
from aerotune.platform.sweep import Sweep
from aerotune.platform.trainable import CohortTrainable

_FEWEST_LANES, _MOST_LANES = 3, 16
_TRIALS_WITHOUT_COHORTS, _COHORT_PER_CORE = 4, 32
_MOST_ERRORS = 16  # in a row, with no result between
# The record replaces Tune's own logs and snapshots.
_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}
# Never reused, since one mailbox serves every sweep of a session.
_cohort_numbers = itertools.count()


def _lanes(slots: int, workers: int) -> int:
    """Fewer lanes mean fewer round trips. More keep many workers fed, and spread large cohorts over this machine."""
    if slots <= _TRIALS_WITHOUT_COHORTS:
        return slots
    spread = min(slots // _COHORT_PER_CORE, os.cpu_count() or 1)
    return min(slots, _MOST_LANES, max(_FEWEST_LANES, workers, spread))


class _Dispatcher(tune.Callback):
    """Feeds reports to the search, and posts its orders to the cohorts."""

    def __init__(self, search: Search, pool: PoolClient, on_change: Callable[[], None]) -> None:
        self._search, self._broker, self._on_change = search, pool.broker, on_change
        first = search.start()
        self._slots = len(first)
        self.lanes = _lanes(self._slots, pool.workers)
        self.unopened: deque[dict[str, Any]] = deque()
        self.error: Exception | None = None
        self._cohorts: dict[int, int] = {}  # of each lane that still has work
        self._letters, self._errors = itertools.count(), 0
        # An actor that finishes while others are still starting takes over their trials, and Tune throws
        # them away, again and again. So no order is posted until all have started.
        self._held: list[tuple[int, list[Order]]] | None = []
        self._started: set[str] = set()
        for lane, orders in itertools.groupby(first, self._lane):
            self._open(lane, list(orders))

    @property
    def finished(self) -> bool:
        return not self._cohorts and not self.unopened

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        if self._held is not None:
            self._started.add(trial.trial_id)
            if len(self._started) == self.lanes:
                held, self._held = self._held, None
                for cohort, orders in held:
                    self._post(cohort, orders)

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any) -> None:
        try:
            self._errors = 0
            # Taken out, so that Tune does not keep every trial's weights in memory.
            self._route(self._search.deliver(result.pop("reports", [])))
        except Exception as error:
            # Tune would wrap it in a traceback.
            self.error = error

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        """The cohort's orders are still in the mailbox, so a new Tune trial takes them over.

        Tune's own retries would miss an actor that dies while it starts, or between two trials.
        """
        self._errors += 1
        if self._errors > _MOST_ERRORS:
            cause = str(trial.get_pickled_error() or trial.get_error() or "no cause given").strip().splitlines()[-1]
            self.error = AerotuneError(f"Tune's actors keep failing: {cause} Run the same command again to resume.")
        elif trial.config["cohort"] in self._cohorts.values():
            self.unopened.append({"cohort": trial.config["cohort"]})

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        if self.error:
            raise self.error
        self._on_change()

    def _lane(self, order: Order) -> int:
        return order.slot * self.lanes // self._slots

    def _route(self, applied: Iterable[tuple[Order, Order | None]]) -> None:
        for lane, pairs in itertools.groupby(applied, lambda pair: self._lane(pair[0])):
            orders = [following for _, following in pairs if following]
            if any(order.step > 1 for order in orders):
                self._post(self._cohorts[lane], orders)
                continue
            self._post(self._cohorts.pop(lane), [])
            if orders:
                self._open(lane, orders)

    def _open(self, lane: int, orders: list[Order]) -> None:
        self._cohorts[lane] = cohort = next(_cohort_numbers)
        self.unopened.append({"cohort": cohort})
        self._post(cohort, orders)

    def _post(self, cohort: int, orders: list[Order]) -> None:
        if self._held is None:
            self._broker.post.remote(cohort, next(self._letters), orders)
        else:
            self._held.append((cohort, orders))


class _Cohorts(tune.search.Searcher):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()
        self._dispatcher = dispatcher

    def suggest(self, trial_id: str) -> Any:
        if self._dispatcher.unopened:
            return self._dispatcher.unopened.popleft()
        return self.FINISHED if self._dispatcher.finished else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The dispatcher has already given the search every report."""

    def save(self, checkpoint_path: str) -> None:
        """The record holds the search's state."""


def run_search(search: Search, sweep: Sweep, data: Any, pool: PoolClient, on_change: Callable[[], None]) -> None:
    dispatcher = _Dispatcher(search, pool, on_change)
    if dispatcher.finished:
        return
    cost = Cost(sweep.file.search.cost, sweep.model({}, {})) if sweep.file.search.cost else None
    trainable = tune.with_parameters(
        CohortTrainable, method=sweep.file.method, code=sweep.code, data=data, cost=cost, broker=pool.broker
    )
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, _TUNE_SETTINGS),
        warnings.catch_warnings(action="ignore"),
        # Usage statistics are off, but Tune would still import MLflow to gather them.
        mock.patch("ray.tune.tune.air_usage"),
    ):
        tune.run(
            trainable,
            resources_per_trial=tune.PlacementGroupFactory([on_this_node()]),
            search_alg=_Cohorts(dispatcher),
            num_samples=-1,
            max_concurrent_trials=dispatcher.lanes,
            reuse_actors=True,
            callbacks=[dispatcher],
            storage_path=folder,
            verbose=0,
            raise_on_failed_trial=False,
        )
