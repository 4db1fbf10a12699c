"""The history of a model's `champion` alias, and of every contest for it. MLflow keeps none of its own.

Entries are the parameters of one MLflow run. A parameter can be set only once, so of two writers that
want the same place, one fails and looks again. The entry is written before the alias moves, and whoever
next opens the ledger completes a move that was cut short.

An alias cannot be set on a condition, so a slow writer's move may land after a newer one. Each writer therefore
announces its move in a tag first, which tells a late move from one that a person made in MLflow.
"""

import getpass
import json
import socket
import time
import uuid
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from aerotune.errors import AerotuneError, InputError
from aerotune.platform.home import Home
from aerotune.platform.loading import CHAMPION, registered_model
from aerotune.platform.tracking import despite_rivals, experiment_id

if TYPE_CHECKING:
    from mlflow import MlflowClient

FORMAT = 1
MAX_REASON = 1000
MOVES = ("promoted", "rolled back", "moved by hand")
_EXPERIMENT, _LEDGER_TAG, _APPLIED_TAG = "aerotune-history", "aerotune.ledger", "aerotune.applied"
_MOVING_TAG = "aerotune.moving."
# An announcement older than this was left by a writer that died.
_MOVE_SECONDS = 300

Entry = dict[str, Any]


def check_reason(reason: str | None) -> None:
    if reason and (len(reason) > MAX_REASON or not reason.replace("\n", "").isprintable()):
        raise InputError(f"A reason is up to {MAX_REASON:,} printable characters. Shorten it, or link to the details.")


def _who() -> str:
    with suppress(KeyError, OSError):
        return f"{getpass.getuser()}@{socket.gethostname()}"
    return f"unknown@{socket.gethostname()}"


class Ledger:
    def __init__(self, client: "MlflowClient", name: str, home: Home, create: bool = False) -> None:
        self._client, self.name, self._home = client, name, home
        self.entries: list[Entry] = []
        self._tags: dict[str, str] = {}
        if create:
            self._create_model()
        self._run = registered_model(client, name).tags.get(_LEDGER_TAG) or self._adopt_model()
        self.settle()

    @property
    def moves(self) -> list[Entry]:
        return [entry for entry in self.entries if entry["event"] in MOVES]

    @property
    def champion(self) -> int | None:
        return next((entry["version"] for entry in reversed(self.moves)), None)

    @property
    def predecessors(self) -> list[int]:
        """The champions before this one that have not been rolled back, oldest first."""
        line: list[int] = []
        for entry in self.moves:
            if entry["event"] == "rolled back" and entry["version"] in line:
                del line[len(line) - 1 - line[::-1].index(entry["version"]) :]
            if entry["version"] is not None:
                line.append(entry["version"])
        return line[:-1] if self.champion else line

    @property
    def on_hold(self) -> bool:
        """After a rollback, only a person promotes."""
        return bool(self.moves) and self.moves[-1]["event"] != "promoted" and self.moves[-1]["previous"] is not None

    def append(self, event: str, version: int | None, reason: str, **details: Any) -> bool:
        """False if someone else wrote first. Then `entries` holds their entry, and the decision must be made again."""
        from mlflow.exceptions import MlflowException

        now = datetime.now(UTC).isoformat(timespec="seconds")
        entry = {
            "format": FORMAT,
            "id": uuid.uuid4().hex[:12],
            "event": event,
            "version": version,
            "previous": self.champion,
        }
        entry |= {"who": _who(), "when": now, "reason": reason, **details}
        place = len(self.entries)
        try:
            self._client.log_param(
                self._run, f"entry_{place:06}", json.dumps(entry, ensure_ascii=False), synchronous=True
            )
        except MlflowException:
            self._read()
            if len(self.entries) == place:
                raise
        self.settle()
        return any(each["id"] == entry["id"] for each in self.entries)

    def settle(self) -> None:
        """Make the alias and the history agree."""
        with ExitStack() as announcements:
            while True:
                self._read()
                model = self._client.get_registered_model(self.name)
                alias = int(model.aliases[CHAMPION]) if CHAMPION in model.aliases else None
                if model.tags.get(_LEDGER_TAG, self._run) != self._run:
                    # Two adopted the model at once, and the other's ledger is the one that it kept.
                    self._run = model.tags[_LEDGER_TAG]
                elif self._last_move != self._tags.get(_APPLIED_TAG, ""):
                    self._move_alias(announcements)
                elif alias == self.champion:
                    return
                elif self._is_announced(alias):
                    self._move_alias(announcements)
                elif self._is_unchanged():
                    self.append("moved by hand", alias, "The alias was changed outside aerotune.", who="unknown")

    @property
    def _last_move(self) -> str:
        return next((entry["id"] for entry in reversed(self.moves)), "")

    def _is_announced(self, version: int | None) -> bool:
        moves = (json.loads(value) for key, value in self._tags.items() if key.startswith(_MOVING_TAG))
        return any(target == version and time.time() - when < _MOVE_SECONDS for target, when in moves)

    def _is_unchanged(self) -> bool:
        before = self.entries, self._tags
        self._read()
        return before == (self.entries, self._tags)

    def _move_alias(self, announcements: ExitStack) -> None:
        """The announcement stands until the caller has seen the alias and the history agree."""
        client, run, move, version = self._client, self._run, self._last_move, self.champion
        tag = _MOVING_TAG + uuid.uuid4().hex[:12]
        client.set_tag(run, tag, json.dumps([version, time.time()]), synchronous=True)
        announcements.callback(client.delete_tag, run, tag)
        self._read()
        if self._last_move != move:
            return
        if version is None:
            client.delete_registered_model_alias(self.name, CHAMPION)
        else:
            despite_rivals(lambda: client.set_registered_model_alias(self.name, CHAMPION, str(version)))
        despite_rivals(lambda: client.set_tag(run, _APPLIED_TAG, move, synchronous=True))

    def _read(self) -> None:
        run = self._client.get_run(self._run)
        if run.info.lifecycle_stage == "deleted":
            experiment_id(self._client, _EXPERIMENT, self._home)
            self._client.restore_run(self._run)
        self.entries = [json.loads(value) for _, value in sorted(run.data.params.items())]
        if any(entry["format"] > FORMAT for entry in self.entries):
            raise AerotuneError(f"The history of '{self.name}' was written by a later release. Upgrade aerotune.")
        self._tags = run.data.tags

    def _new_run(self) -> str:
        run = self._client.create_run(experiment_id(self._client, _EXPERIMENT, self._home), run_name=self.name)
        self._client.set_terminated(run.info.run_id)
        return str(run.info.run_id)

    def _create_model(self) -> None:
        """A model's name is unique, so two who create it at once end up with one ledger."""
        from mlflow.exceptions import MlflowException

        with suppress(InputError):
            registered_model(self._client, self.name)
            return
        run = self._new_run()
        try:
            self._client.create_registered_model(self.name, {_LEDGER_TAG: run})
        except MlflowException as error:
            self._client.delete_run(run)
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def _adopt_model(self) -> str:
        run = self._new_run()
        if _LEDGER_TAG not in self._client.get_registered_model(self.name).tags:
            despite_rivals(lambda: self._client.set_registered_model_tag(self.name, _LEDGER_TAG, run))
        return str(self._client.get_registered_model(self.name).tags[_LEDGER_TAG])
