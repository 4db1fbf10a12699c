"""`aerotune run`: search, then score the winner."""

import time
from collections import Counter
from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any

from aerotune.arrays import from_bytes, to_bytes
from aerotune.errors import AerotuneError
from aerotune.platform.evaluation import assess, fixed_baseline, trivial_baseline
from aerotune.platform.ownership import claim
from aerotune.platform.progress import Progress, Watcher, ignore
from aerotune.platform.record import Record, Trial, winner
from aerotune.platform.session import Session
from aerotune.platform.sweep import Sweep, open_sweep
from aerotune.platform.tasks.base import PARTS, Part, Scored
from aerotune.search_spaces.ranges import searched
from aerotune.trainables.model import Model

if TYPE_CHECKING:
    from aerotune.platform.search import Search


def run(
    file: str | PathLike[str],
    trials: int | None = None,
    *,
    address: str | None = None,
    watch: Watcher = ignore,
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
        try:
            if result is None or sum(result["trials"].values()) < sweep.trials:
                record.note(status="running", result=None)
                session.mirror.send(record.path, final=False)
                result = _search_and_score(session, sweep, record, watch)
                record.note(status="finished", result=result, finished=time.time())
        except AerotuneError:
            record.note(status="failed")
            raise
        finally:
            session.mirror.send(record.path, final=True)
    return result


def trained_model(sweep: Sweep, record: Record, trial: Trial) -> Model:
    return sweep.model(trial.params, from_bytes(record.state(trial.number, trial.best_step) or b""))


def record_predictions(record: Record, part: Part) -> Scored:
    """The winner's outputs, as they were scored."""
    stored = from_bytes(record.attachment(part) or b"")
    return Scored(stored["rows"], stored["outputs"])


def _search_and_score(session: Session, sweep: Sweep, record: Record, watch: Watcher) -> dict[str, Any]:
    watch(Progress(sweep.file.name, "starting workers", total=sweep.trials))
    pool, data = session.pool, sweep.task.development(sweep.file.search.seed, sweep.metric)
    from aerotune.platform.search import Search
    from aerotune.platform.tuning import run_search

    pool.provide(data.source, lambda: data)
    sweep.task.provide(pool)
    search = Search(sweep, record, _in_flight(sweep, record, pool.workers))
    run_search(search, sweep, data, pool, _reporter(sweep, search, watch))
    best = winner(search.trials)
    if best is None:
        cause = Counter(trial.error for trial in search.trials).most_common(1)[0][0]
        raise AerotuneError(f"None of the {len(search.trials)} trials gave a model. The commonest cause: {cause}.")
    done = len(search.trials)
    watch(Progress(sweep.file.name, "scoring the winner", done, done, sweep.metric, best.score))
    return _result(session, sweep, record, data, search.trials, best)


def _in_flight(sweep: Sweep, record: Record, workers: int) -> int:
    """It shapes the search, so it is stored, and changes only with the budget."""
    stored = record.fact("in_flight") or {"trials": 0, "steps": 0}
    if stored["trials"] != sweep.trials:
        # A sampler that learns needs most trials to start after others have ended.
        learns = sweep.sampler in ("tpe", "genetic") and searched(sweep.space)
        wanted = min(max(1, sweep.trials // 4) if learns else sweep.trials, max(4, 2 * workers))
        stored = {"trials": sweep.trials, "steps": max(wanted, stored["steps"])}
        record.note(in_flight=stored)
    return int(sweep.file.search.in_flight or stored["steps"])


def _reporter(sweep: Sweep, search: "Search", watch: Watcher) -> Callable[[], None]:
    marks: list[tuple[float, float]] = []

    def report() -> None:
        running, now = search.running, time.monotonic()
        done = len(search.trials) - len(running)
        work = done + sum(len(trial.values) / trial.total_steps for trial in running)
        # The pace is taken from the first result on, which leaves out start-up and compilation.
        marks.extend([] if marks else [(now, work)])
        since, before = marks[0]
        total = max(sweep.trials, len(search.trials))
        left = (now - since) * (total - work) / (work - before) if work > before else None
        scores = [trial.score for trial in (*running, search.best) if trial and trial.score is not None]
        watch(
            Progress(
                sweep.file.name,
                "searching",
                done,
                total,
                sweep.metric,
                max(scores, default=None),
                left,
            )
        )

    return report


def _result(
    session: Session, sweep: Sweep, record: Record, data: Any, trials: list[Trial], best: Trial
) -> dict[str, Any]:

    task, metric, cheap = sweep.task, sweep.metric, sweep.method.cheap_baseline
    model = trained_model(sweep, record, best)
    predictions = {part: task.predict(session.pool, model, part) for part in PARTS}
    for part, scored in predictions.items():
        record.attach(part, to_bytes({"rows": scored.rows, "outputs": scored.outputs}))
    assessment = assess(task, predictions, metric)
    record.save_test_scoring(sweep.file.method, best, assessment["test"])
    baselines, notes = {"trivial": trivial_baseline(task)}, list(task.remarks())
    try:
        baselines[cheap] = fixed_baseline(session.pool, task, data, cheap)
    except AerotuneError as error:
        notes.append(str(error))
    for name, scores in baselines.items():
        record.save_test_scoring(name, None, scores["test"])
        if scores["test"][metric] > assessment["test"][metric]:
            notes.append(f"The {name} baseline beats the winner on test.")
    if failed := [trial for trial in trials if trial.status == "failed"]:
        notes.append(f"{len(failed)} of {len(trials)} trials failed. Trial {failed[0].number}: {failed[0].error}.")
    counts = Counter(trial.status for trial in trials)
    return {
        "name": sweep.file.name,
        "method": sweep.file.method,
        "metric": metric,
        "held_out": task.held_out,
        "trials": {status: counts[status] for status in ("complete", "pruned", "failed")},
        "optimizer_steps": sum(trial.optimizer_steps for trial in trials),
        "searched": list(searched(sweep.space)),
        "best": {
            "trial": best.number,
            "step": best.best_step,
            "params": best.params,
            "training_seconds": best.seconds,
        }
        | assessment,
        "baselines": baselines,
        "notes": notes,
    }
