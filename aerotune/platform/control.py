"""`aerotune status`, `stop` and `clean`. They import little, so they answer at once."""

import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from aerotune.errors import AerotuneError
from aerotune.platform.home import Home
from aerotune.platform.record import Record, pareto_front, winner

_STOP_SECONDS = 60


def driver_lock(record: Path) -> FileLock:
    """Held by the one process that may write the record. The system frees it if that process is killed."""
    return FileLock(record.with_name("driver.lock"))


def stop_request(record: Path) -> Path:
    return record.with_name("stop")


def is_live(record: Path) -> bool:
    try:
        with driver_lock(record).acquire(timeout=0):
            return False
    except Timeout:
        return True


def _describe(name: str, home: Home) -> dict[str, Any]:
    with Record.of(name, home) as record:
        trials, stored, result = record.trials(), record.fact("status"), record.fact("result")
        counts, best = Counter(trial.status for trial in trials), winner(trials)
        identity = record.fact("identity") or {}
        return {
            "name": name,
            "method": identity.get("method"),
            "state": "running" if is_live(record.path) else stored if stored in ("finished", "failed") else "stopped",
            "budget": record.fact("budget"),
            "trials": {status: counts[status] for status in ("complete", "pruned", "failed")},
            "unfinished": counts["running"] + counts["waiting"],
            "metric": identity.get("search.metric"),
            "best": best
            and {
                "trial": best.number,
                "params": best.params,
                "validation": best.score,
                "test": result and result["best"]["test"],
            },
            "file": record.fact("path"),
        }


def status(name: str | None = None) -> dict[str, Any]:
    """One sweep's progress, or under `sweeps` that of every sweep in aerotune's home."""
    home = Home.current()
    return (
        _describe(name, home)
        if name
        else {"home": str(home.folder), "sweeps": [_describe(each, home) for each in home.sweeps()]}
    )


def stop(name: str) -> dict[str, Any]:
    """Ask a running sweep to stop, and wait until it has. Running its file again goes on from there."""
    home = Home.current()
    with Record.of(name, home) as record:
        path = record.path
    if was_live := is_live(path):
        stop_request(path).touch()
        deadline = time.monotonic() + _STOP_SECONDS
        while is_live(path):
            if time.monotonic() > deadline:
                raise AerotuneError(
                    f"The sweep '{name}' has been asked to stop, but is still busy. Check with `aerotune status`."
                )
            time.sleep(0.1)
    return {"name": name, "was_running": was_live}


def clean(name: str | None = None, *, dry_run: bool = False) -> dict[str, Any]:
    """Drop the weights of finished sweeps' losing trials, and the caches once no sweep is unfinished.

    Records, winners, Pareto fronts, MLflow's runs and registered models all stay.
    """
    home, freed, unfinished = Home.current(), 0, []
    for each in [name] if name else home.sweeps():
        with Record.of(each, home) as record:
            try:
                with driver_lock(record.path).acquire(timeout=0):
                    if record.fact("status") == "finished":
                        freed += _drop_losers(record, dry_run)
                        continue
            except Timeout:
                pass
            unfinished.append(each)
    if not name and not unfinished:
        freed += sum(
            path.stat().st_size
            for path in (*home.cache.glob("*"), *home.remote.rglob("*"), home.flights)
            if path.is_file()
        )
        if not dry_run:
            for folder in (home.cache, home.remote):
                shutil.rmtree(folder, ignore_errors=True)
            home.flights.unlink(missing_ok=True)
    return {"bytes": freed, "dry_run": dry_run, "unfinished": unfinished}


def _drop_losers(record: Record, dry_run: bool) -> int:
    trials = record.trials()
    kept = {trial.number for trial in (winner(trials), *pareto_front(trials)) if trial}
    losers = [trial.number for trial in trials if trial.number not in kept]
    freed = sum(map(record.state_bytes, losers))
    if not dry_run:
        with record.transaction():
            for number in losers:
                record.drop_states(number)
    return freed
