"""The history of a model's `champion` alias, and of every contest for it. MLflow keeps none of its own.

Entries are the parameters of one MLflow run. A parameter can be set only once, so of two writers that
want the same place, one fails and looks again. The entry is written before the alias moves, and whoever
next opens the ledger completes a move that was cut short.
"""

import getpass
import json
import socket
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from aerotune.errors import AerotuneError, InputError
from aerotune.platform.home import Home
from aerotune.platform.loading import CHAMPION, registered_model
from aerotune.platform.tracking import experiment_id

if TYPE_CHECKING:
    from mlflow import MlflowClient

FORMAT = 1
MAX_REASON = 1000
MOVES = ("promoted", "rolled back", "moved by hand")
_EXPERIMENT, _LEDGER_TAG, _APPLIED_TAG = "aerotune-history", "aerotune.ledger", "aerotune.applied"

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
        return bool(self.entries[place]["id"] == entry["id"])

    def settle(self) -> None:
        """Make the alias and the history agree."""
        while True:
            applied = self._read()
            alias = self._client.get_registered_model(self.name).aliases.get(CHAMPION)
            count, last = len(self.entries), self.moves[-1]["id"] if self.moves else ""
            if last != applied:
                self._move_alias(alias)
                self._client.set_tag(self._run, _APPLIED_TAG, last, synchronous=True)
            elif (alias and int(alias)) != self.champion:
                # Only if no one wrote between the two reads is this really someone's move in MLflow.
                if self._read() == applied and len(self.entries) == count:
                    self.append(
                        "moved by hand", alias and int(alias), "The alias was changed outside aerotune.", who="unknown"
                    )
            else:
                return

    def _move_alias(self, present: object) -> None:
        if self.champion is not None:
            self._client.set_registered_model_alias(self.name, CHAMPION, str(self.champion))
        elif present:
            self._client.delete_registered_model_alias(self.name, CHAMPION)

    def _read(self) -> str:
        """Returns the id of the last move that is known to have reached the alias."""
        run = self._client.get_run(self._run)
        if run.info.lifecycle_stage == "deleted":
            experiment_id(self._client, _EXPERIMENT, self._home)
            self._client.restore_run(self._run)
        self.entries = [json.loads(value) for _, value in sorted(run.data.params.items())]
        if any(entry["format"] > FORMAT for entry in self.entries):
            raise AerotuneError(f"The history of '{self.name}' was written by a later release. Upgrade aerotune.")
        return str(run.data.tags.get(_APPLIED_TAG, ""))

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
        self._client.set_registered_model_tag(self.name, _LEDGER_TAG, self._new_run())
        return str(self._client.get_registered_model(self.name).tags[_LEDGER_TAG])
