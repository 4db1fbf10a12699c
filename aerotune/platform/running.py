"""`aerotune run`: search, then score the winner."""

import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from typing import TYPE_CHECKING, Any

from aerotune.errors import AerotuneError, StoppedError
from aerotune.platform.budget import Budget
from aerotune.platform.conclusion import conclude
from aerotune.platform.control import stop_request
from aerotune.platform.ownership import claim
from aerotune.platform.progress import Progress, Watcher, ignore
from aerotune.platform.record import Record, winner
from aerotune.platform.session import Session
from aerotune.platform.space import typical_values
from aerotune.platform.sweep import Sweep, open_sweep
from aerotune.search_spaces.ranges import searched

if TYPE_CHECKING:
    from aerotune.cluster.client import PoolClient
    from aerotune.platform.search import Search

_REPORT_SECONDS = 0.2
# At three fits a step, enough to fill an H100 while as many again are on their way to it.
_STEPS_PER_GPU = 176


def run(
    file: str | PathLike[str], trials: int | None = None, *, address: str | None = None, watch: Watcher = ignore
) -> dict[str, Any]:
    """Start, resume or extend the sweep that `file` describes, and return what `--json` prints.

    `trials` replaces the file's budget. `address` is a Ray cluster to join. `watch` is called with
    each `Progress`. Bad input raises `InputError` before Ray starts.
    """
    sweep = open_sweep(file, trials, watch)
    with Session(sweep, address) as session:
        result = run_in(session, sweep, watch)
    return result | {"notes": result["notes"] + session.warnings}


def run_in(session: Session, sweep: Sweep, watch: Watcher) -> dict[str, Any]:
    with claim(sweep, session.home) as record:
        result: dict[str, Any] | None = record.fact("result")
        known = record.trials()
        spent = all(trial.ended for trial in known) and Budget(sweep.file.search, sweep.trials, known).spent(len(known))
        try:
            if result is None or not spent:
                record.note(status="running", result=None, budget=max(sweep.trials, len(known)))
                session.mirror.send(record.path, final=False)
                result = _search_and_score(session, sweep, record, watch)
                record.note(status="finished", result=result, finished=time.time())
        except AerotuneError as error:
            with suppress(AerotuneError):
                record.note(status="stopped" if isinstance(error, StoppedError) else "failed")
            raise
        finally:
            session.mirror.send(record.path, final=True)
    return result


def _search_and_score(session: Session, sweep: Sweep, record: Record, watch: Watcher) -> dict[str, Any]:
    watch(Progress(sweep.file.name, "starting workers", total=sweep.trials))
    pool, data = session.pool, sweep.task.development(sweep.file.search.seed, sweep.metric)
    from aerotune.platform.search import Search
    from aerotune.platform.tuning import run_search

    pool.provide(data.source, lambda: data)
    sweep.task.provide(pool)
    search = Search(sweep, record, _in_flight(sweep, record, pool))
    run_search(search, sweep, data, pool, _reporter(sweep, search, record, pool, watch))
    best, done = winner(search.trials), len(search.trials)
    if best is None:
        cause = Counter(trial.error for trial in search.trials).most_common(1)[0][0]
        details = next((trial.details for trial in search.trials if trial.error == cause), "")
        # The last frame in the user's own code, named as they know it.
        frames = re.findall(r'aerotune-code-[^/]+/(.*?)", line (\d+)', details)
        where = " See {}, line {}.".format(*frames[-1]) if frames else ""
        raise AerotuneError(
            f"None of the first {done} trials gave a model. The commonest cause: {cause.rstrip('.')}.{where}"
        )
    watch(Progress(sweep.file.name, "scoring the winner", done, done, sweep.metric, best.score))
    return conclude(pool, sweep, record, data, best) | {"ended_by": search.budget.spent(done) or "minutes"}


def _in_flight(sweep: Sweep, record: Record, pool: "PoolClient") -> int:
    """It shapes the search, so it is stored, and changes only with the budget."""
    stored = record.fact("in_flight") or {"trials": 0, "steps": 0}
    if stored["trials"] != sweep.trials:
        # A sampler that learns needs most trials to start after others have ended.
        learns = sweep.sampler in ("tpe", "genetic") and searched(sweep.space)
        method = sweep.method
        typical = method.params_type.model_construct(None, **typical_values(method, sweep.space))
        packed = pool.gpus and method.packs_on_gpu(typical)
        # In a long sweep, more in flight lets many steps share each of Tune's and Ray's round trips.
        useful = max(4, (_STEPS_PER_GPU if packed else 2) * pool.workers, min(sweep.trials // 8, 32))
        wanted = min(max(1, sweep.trials // 4) if learns else sweep.trials, useful)
        stored = {"trials": sweep.trials, "steps": max(wanted, stored["steps"])}
        record.note(in_flight=stored)
    return int(sweep.file.search.in_flight or stored["steps"])


def _reporter(sweep: Sweep, search: "Search", record: Record, pool: "PoolClient", watch: Watcher) -> Callable[[], None]:
    """A function to call often. It tells the watcher, and obeys `aerotune stop`."""
    last, at_start, first_result = 0.0, None, None

    def report() -> None:
        nonlocal last, at_start, first_result
        if (now := time.monotonic()) - last < _REPORT_SECONDS:
            return
        if stop_request(record.path).exists():
            raise StoppedError(f"The sweep '{sweep.file.name}' was stopped. The same command goes on from here.")
        last, running, total = now, search.running, max(sweep.trials, len(search.trials))
        done = len(search.trials) - len(running) - search.waiting
        work = done + sum(len(trial.values) / trial.total_steps for trial in running)
        # The pace is taken from the first result on, which leaves out start-up and compilation.
        at_start = work if at_start is None else at_start
        first_result = first_result or ((now, work) if work > at_start else None)
        since, before = first_result or (now, work)
        left = (now - since) * (total - work) / (work - before) if work > before else None
        scores = [trial.score for trial in (*running, search.best) if trial and trial.score is not None]
        best = max(scores, default=None)
        watch(Progress(sweep.file.name, "searching", done, total, sweep.metric, best, left, pool.warning()))

    return report
