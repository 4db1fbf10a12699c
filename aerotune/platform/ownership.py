"""Claims a sweep's record for one driver, and refuses to mix a changed sweep into it."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import Timeout

from aerotune.errors import AerotuneError, InputError
from aerotune.hashing import versions
from aerotune.platform.control import driver_lock, stop_request
from aerotune.platform.home import Home
from aerotune.platform.mirror_process import mirror_lock
from aerotune.platform.record import Record
from aerotune.platform.sweep import ROUNDS, Sweep
from aerotune.platform.sweep_file import stored


@contextmanager
def claim(sweep: Sweep, home: Home) -> Iterator[Record]:
    name, path = sweep.file.name, home.record(sweep.file.name)
    lock = driver_lock(path)
    try:
        # `status` takes the lock for a moment, to see whether it is free.
        lock.acquire(timeout=1)
    except Timeout:
        raise InputError(
            f"The sweep '{name}' is already running. Wait for it, `aerotune stop` it, or use another name."
        ) from None
    except OSError as error:
        raise AerotuneError(
            f"{home.folder} cannot be written: {error.strerror}. Make room, or set AEROTUNE_HOME."
        ) from None
    try:
        stop_request(path).unlink(missing_ok=True)
        with Record(path) as record:
            trials = record.trials()
            # A sweep in which nothing has worked has nothing to lose, and its cause may have been mended.
            if not any(trial.values for trial in trials) and (
                record.fact("status") == "failed" or _changes(record, sweep)
            ):
                with mirror_lock(path):
                    record.reset()
                    _describe(record, sweep)
            _refuse_changes(record, sweep)
            _add_rounds(record, sweep)
            record.note(file=stored(sweep.file), path=str(sweep.path), model=sweep.model({}, {}).spec())
            yield record
    finally:
        lock.release()


def _describe(record: Record, sweep: Sweep) -> None:
    task, rows = sweep.task, sweep.task.population
    labels = (rows.classes[label] for label in rows.labels)
    record.save_recordings(
        zip(range(len(rows)), rows.rows.ids, rows.hashes, labels, rows.groups, task.split.parts(), strict=True)
    )
    record.note(
        id=uuid.uuid4().hex,
        name=sweep.file.name,
        experiment=sweep.experiment,
        created=time.time(),
        identity=sweep.identity(),
        rounds=sweep.rounds,
        code=sweep.code,
        grouping={"columns": rows.group_columns, "by_time": task.by_time},
        inherited=sorted(sweep.ancestor.seen if sweep.ancestor else ()),
        provenance={
            "data_fingerprint": task.fingerprint,
            "seed": sweep.file.search.seed,
            "versions": json.dumps(versions()),
        },
        status="running",
    )


def _changes(record: Record, sweep: Sweep) -> list[str]:
    before, now = record.fact("identity") or {}, json.loads(json.dumps(sweep.identity()))
    changes = {
        key: f"{key} was {before.get(key)} and is now {now.get(key)}"
        for key in before | now
        if before.get(key) != now.get(key)
    }
    changes |= {key: f"the {key} differs" for key in ("split", "code") if key in changes}
    if "data" in changes:
        old, new = {row[1] for row in record.recordings()}, set(sweep.task.population.hashes)
        detail = (
            f"{len(new - old)} rows are new and {len(old - new)} are gone"
            if old != new
            else "in its labels, groups, rates or order"
        )
        changes["data"] = f"the data differs ({detail})"
    if (sweep.rounds or 0) < (rounds := record.fact("rounds") or 0):
        changes.setdefault(f"params.{ROUNDS}", f"params.{ROUNDS} was {rounds}, and can only be raised")
    return list(changes.values())


def _refuse_changes(record: Record, sweep: Sweep) -> None:
    if changes := _changes(record, sweep):
        name = sweep.file.name
        raise InputError(
            f"The sweep '{name}' already has trials, which would not be comparable: {'; '.join(changes[:8])}. "
            "Undo that, or give the file a new name and add `start_from: "
            f"{name}` under `search` to try this sweep's best settings first."
        )


def _add_rounds(record: Record, sweep: Sweep) -> None:
    """The trials that survived to the old last round go on from it."""
    if sweep.rounds == record.fact("rounds"):
        return
    with record.transaction():
        for trial in record.trials():
            if not trial.ended or (trial.status == "complete" and record.state(trial.number, len(trial.values))):
                trial.params[ROUNDS] = sweep.rounds
                trial.total_steps = sweep.method.steps(sweep.method.params_type.model_construct(None, **trial.params))
                if trial.ended and trial.total_steps > len(trial.values):
                    trial.status, trial.ended = "waiting", None
                record.save_trial(trial)
        record.note(rounds=sweep.rounds, result=None)
