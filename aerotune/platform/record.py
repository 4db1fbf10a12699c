"""The sweep record: the one source of truth, which only the driver writes.

The search, its pruning rungs and the MLflow runs are all derived from it.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from aerotune.errors import AerotuneError, InputError, suggestion
from aerotune.platform.home import Home

FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS recordings (row INTEGER PRIMARY KEY, id TEXT, hash TEXT, label TEXT, unit TEXT, part TEXT);
CREATE TABLE IF NOT EXISTS trials (number INTEGER PRIMARY KEY, revision INTEGER NOT NULL, body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS trials_by_revision ON trials (revision);
CREATE TABLE IF NOT EXISTS steps (trial INTEGER, number INTEGER, body TEXT NOT NULL, PRIMARY KEY (trial, number));
CREATE TABLE IF NOT EXISTS states (trial INTEGER, step INTEGER, state BLOB NOT NULL, PRIMARY KEY (trial, step));
CREATE TABLE IF NOT EXISTS attachments (key TEXT PRIMARY KEY, arrays BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS test_scorings (time REAL, method TEXT, trial INTEGER, step INTEGER, scores TEXT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

# A waiting trial had ended, has been given more rounds, and waits for a place in flight.
Status = Literal["running", "waiting", "complete", "pruned", "failed"]


@dataclass
class Trial:
    number: int
    params: dict[str, Any]
    total_steps: int
    status: Status = "running"
    # The place of its pending step in the order in which results are applied.
    ticket: int = 0
    values: list[float] = field(default_factory=list)  # of each step; higher is better
    best_step: int = 0
    score: float | None = None  # the search's metric at the best step
    cost: float | None = None  # the second objective at the best step
    optimizer_steps: int = 0
    seconds: float = 0
    error: str = ""
    details: str = ""
    started: float = field(default_factory=time.time)
    ended: float | None = None

    @property
    def value(self) -> float:
        return max(self.values, default=float("-inf"))


@dataclass(frozen=True)
class StepRow:
    number: int
    metrics: dict[str, float]
    losses: list[float]
    time: float


def _plain(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else list(values)


class Record:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=60)
            found = self._db.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                raise AerotuneError(f"{path} has format {found}, from a later release. Upgrade aerotune to open it.")
            if found == 0:
                # The log lets other processes read while the driver writes.
                self._db.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;" + _SCHEMA)
            self._db.execute("PRAGMA synchronous = NORMAL")

    @classmethod
    def of(cls, name: str, home: Home) -> "Record":
        """The record of a sweep that has been run."""
        if name not in (known := home.sweeps()):
            advice = suggestion(name, known) if known else "Run one first, or set AEROTUNE_HOME to where it ran."
            raise InputError(f"There is no sweep '{name}' in {home.folder}. {advice}")
        return cls(home.record(name))

    def __enter__(self) -> "Record":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            raise AerotuneError(
                f"The sweep record {self.path} cannot be used: {error}. If the disk is full or read-only, "
                "mend that and run the same command again: finished steps are kept."
            ) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything written inside is kept, or nothing is."""
        with self._explained(), self._db:
            yield

    def fact(self, key: str) -> Any:
        row = self._db.execute("SELECT value FROM facts WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def note(self, **facts: Any) -> None:
        with self.transaction():
            self._db.executemany(
                "REPLACE INTO facts VALUES (?, ?)", [(k, json.dumps(v, default=_plain)) for k, v in facts.items()]
            )

    def save_recordings(self, rows: Iterable[tuple[int, str, str, str, str, str]]) -> None:
        with self.transaction():
            self._db.executemany("REPLACE INTO recordings VALUES (?, ?, ?, ?, ?, ?)", rows)

    def recordings(self) -> list[tuple[str, str, str, str, str]]:
        return self._db.execute("SELECT id, hash, label, unit, part FROM recordings ORDER BY row").fetchall()

    def reset(self) -> None:
        with self.transaction():
            for table in ("facts", "recordings", "trials", "steps", "states", "attachments", "test_scorings"):
                self._db.execute(f"DELETE FROM {table}")

    def trials(self) -> list[Trial]:
        return [Trial(**json.loads(body)) for (body,) in self._db.execute("SELECT body FROM trials ORDER BY number")]

    def changes(self, revision: int) -> tuple[int, list[Trial]]:
        """The latest revision, and the trials that changed after the given one."""
        rows = self._db.execute(
            "SELECT revision, body FROM trials WHERE revision > ? ORDER BY revision", (revision,)
        ).fetchall()
        return (rows[-1][0] if rows else revision), [Trial(**json.loads(body)) for _, body in rows]

    def save_trial(self, trial: Trial) -> None:
        self._db.execute(
            "REPLACE INTO trials VALUES (?, (SELECT COALESCE(MAX(revision), 0) + 1 FROM trials), ?)",
            (trial.number, json.dumps(vars(trial))),
        )

    def save_step(self, trial: Trial, step: StepRow, state: bytes) -> None:
        """A trial keeps the state of its best step and of its last."""
        self._db.execute("INSERT INTO steps VALUES (?, ?, ?)", (trial.number, step.number, json.dumps(vars(step))))
        self._db.execute("DELETE FROM states WHERE trial = ? AND step != ?", (trial.number, trial.best_step))
        self._db.execute("INSERT INTO states VALUES (?, ?, ?)", (trial.number, step.number, state))

    def save_first_state(self, trial: int, state: bytes) -> None:
        self._db.execute("REPLACE INTO states VALUES (?, 0, ?)", (trial, state))

    def steps(self, trial: int, after: int = 0) -> list[StepRow]:
        rows = self._db.execute("SELECT body FROM steps WHERE trial = ? AND number > ? ORDER BY number", (trial, after))
        return [StepRow(**json.loads(body)) for (body,) in rows]

    def state(self, trial: int, step: int) -> bytes | None:
        row = self._db.execute("SELECT state FROM states WHERE trial = ? AND step = ?", (trial, step)).fetchone()
        return row[0] if row else None

    def state_bytes(self, trial: int) -> int:
        return int(self._db.execute("SELECT TOTAL(LENGTH(state)) FROM states WHERE trial = ?", (trial,)).fetchone()[0])

    def drop_states(self, trial: int) -> None:
        self._db.execute("DELETE FROM states WHERE trial = ?", (trial,))

    def attach(self, key: str, arrays: bytes) -> None:
        with self.transaction():
            self._db.execute("REPLACE INTO attachments VALUES (?, ?)", (key, arrays))

    def attachment(self, key: str) -> bytes | None:
        row = self._db.execute("SELECT arrays FROM attachments WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def test_scoring(self, method: str, trial: Trial) -> dict[str, float] | None:
        wanted = (method, trial.number, trial.best_step)
        row = self._db.execute(
            "SELECT scores FROM test_scorings WHERE (method, trial, step) = (?, ?, ?)", wanted
        ).fetchone()
        return json.loads(row[0]) if row else None

    def save_test_scoring(self, method: str, trial: Trial | None, scores: dict[str, float]) -> None:
        """Every look at the test rows is on record."""
        place = (trial.number, trial.best_step) if trial else (None, None)
        with self.transaction():
            self._db.execute(
                "INSERT INTO test_scorings VALUES (?, ?, ?, ?, ?)", (time.time(), method, *place, json.dumps(scores))
            )


def winner(trials: Iterable[Trial]) -> Trial | None:
    """The finished trial with the best validation value, and the earliest of equals."""
    finished = [trial for trial in trials if trial.status in ("complete", "pruned") and trial.values]
    return max(finished, key=lambda trial: (trial.value, -trial.number), default=None)


def pareto_front(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that no other beats on both score and cost, cheapest first."""
    front: list[Trial] = []
    costed = (trial for trial in trials if trial.cost is not None and winner([trial]))
    for trial in sorted(costed, key=lambda trial: (trial.cost, -trial.value, trial.number)):
        if not front or (trial.score or 0) > (front[-1].score or 0):
            front.append(trial)
    return front
