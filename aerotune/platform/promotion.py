"""`aerotune promote`, `rollback` and `history`."""

import json
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aerotune.errors import InputError, PromotionRefusedError, listed
from aerotune.platform.candidate import Candidate, choose_trial
from aerotune.platform.contest import Contest
from aerotune.platform.gate import Decision, decide
from aerotune.platform.home import Home
from aerotune.platform.ledger import Ledger, check_reason
from aerotune.platform.loading import CHAMPION, fetched, find_version, open_registry
from aerotune.platform.mirror import Mirror
from aerotune.platform.mirror_process import mirror_lock
from aerotune.platform.record import Record
from aerotune.platform.registry import register, registered_version, store_with_version
from aerotune.platform.sweep_file import check_name
from aerotune.platform.tracking import despite_rivals, mlflow_errors, open_client

if TYPE_CHECKING:
    from mlflow import MlflowClient

CHALLENGER = "challenger"
_HELD = "The champion was rolled back or set by hand, so only `aerotune promote` can replace it."


def promote(
    name: str,
    *,
    model: str | None = None,
    trial: int | None = None,
    max_cost: float | None = None,
    data: str | PathLike[str] | None = None,
    dry_run: bool = False,
    force: bool = False,
    reason: str | None = None,
) -> dict[str, Any]:
    """Register the sweep's winner, and make it the champion if it passes the gate.

    A refusal raises `PromotionRefusedError`, whose `result` has the figures, and leaves the version as `challenger`.
    """
    if force and not (reason and reason.strip()):
        raise InputError("--force needs --reason TEXT, which goes into the model's history.")
    check_reason(reason)
    try:
        model = check_name(model) if model else None
    except ValueError as error:
        raise InputError(f"The model's name {error}.") from None
    with Record.of(name, Home.current()) as record:
        candidate = Candidate(
            record, choose_trial(record, trial, max_cost), None if data is None else Path(data).resolve()
        )
        return put_forward(
            candidate, model or record.fact("model_name") or name, dry_run=dry_run, force=force, reason=reason
        )


def put_forward(
    candidate: Candidate,
    model: str,
    *,
    dry_run: bool = False,
    force: bool = False,
    reason: str | None = None,
    scheduled: bool = False,
    gate: bool = True,
) -> dict[str, Any]:
    home = Home.current()
    with mlflow_errors(home), mirror_lock(candidate.record.path):
        client = open_client(home)
        mirror = Mirror(client, candidate.record, home)
        mirror.sync(final=True)
        version = registered_version(client, model, candidate)
        if dry_run:
            champion, entries = None, []
            with suppress(InputError):
                ledger = Ledger(client, model, home)
                champion, entries = ledger.champion, ledger.entries
            decision = _decide(candidate, version, model, champion, entries, force)
        else:
            # Whatever can go wrong with the model or the file does so before anything is registered.
            _ = candidate.file, candidate.test_scores
            ledger = Ledger(client, model, home, create=True)
            version = version or register(client, model, candidate, mirror)
            decision = Decision(False, "It was not put to the gate.", {})
            if gate:
                decision = _contest_until_recorded(client, ledger, candidate, version, force, reason, scheduled)
            if not decision.passed:
                despite_rivals(lambda: client.set_registered_model_alias(model, CHALLENGER, str(version)))
            elif str(client.get_registered_model(model).aliases.get(CHALLENGER)) == str(version):
                client.delete_registered_model_alias(model, CHALLENGER)
    alias = CHAMPION if decision.passed else CHALLENGER
    result: dict[str, Any] = {
        "model": model,
        "version": version,
        "trial": candidate.trial.number,
        "alias": alias,
        "uri": f"models:/{model}@{alias}",
    }
    result |= {
        "promoted": decision.passed and not dry_run,
        "passed": decision.passed,
        "dry_run": dry_run,
        "reason": decision.reason,
    }
    result |= {"verdict": decision.details.get("verdict"), "test": candidate.test_scores}
    if gate and not decision.passed:
        where = "" if dry_run else f" It is registered as version {version}, the {CHALLENGER}."
        raise PromotionRefusedError(f"Trial {candidate.trial.number} is not promoted. {decision.reason}{where}", result)
    return result


def _decide(
    candidate: Candidate, version: int | None, model: str, champion: int | None, entries: list[Any], force: bool
) -> Decision:
    if version is not None and version == champion:
        return Decision(True, "It is the champion already.", {})
    if force:
        return Decision(True, "It was forced past the gate.", {"forced": True})
    return decide(candidate, version, model, champion, entries)


def _contest_until_recorded(
    client: "MlflowClient",
    ledger: Ledger,
    candidate: Candidate,
    version: int,
    force: bool,
    reason: str | None,
    scheduled: bool,
) -> Decision:
    """A verdict counts only if the history is still as it was when the contest began."""
    while True:
        ledger.settle()
        if scheduled and ledger.on_hold and version != ledger.champion:
            return Decision(False, _HELD, {})
        decision = _decide(candidate, version, ledger.name, ledger.champion, ledger.entries, force)
        if version == ledger.champion and not (ledger.on_hold and not scheduled):
            return decision
        if decision.evidence:
            store_with_version(client, ledger.name, version, decision.details["evidence"], decision.evidence)
        why = " ".join(filter(None, (reason, decision.reason)))
        if ledger.append(
            "promoted" if decision.passed else "refused", version, why, scheduled=scheduled, **decision.details
        ):
            return decision


def rollback(model: str, *, to: int | None = None, reason: str | None = None) -> dict[str, Any]:
    """Give `champion` back to its predecessor, or to the earlier champion `to`."""
    check_reason(reason)
    home = Home.current()
    with mlflow_errors(home):
        client = open_registry(home)
        ledger = Ledger(client, model, home)
        earlier, present = ledger.predecessors, ledger.champion
        if not earlier or to not in (None, *earlier):
            choices = (
                f"Choose from: {listed(earlier)}." if earlier else "To install another model, use `aerotune promote`."
            )
            raise InputError(
                f"'{model}' has no earlier champion{f' with version {to}' if to else ''} to go back to. {choices}"
            )
        version = int(find_version(client, f"{model}/{to or earlier[-1]}").version)
        while not ledger.append("rolled back", version, reason or "No reason was given."):
            if ledger.champion != present:
                raise InputError(
                    f"The champion of '{model}' has just changed to version {ledger.champion}. See `aerotune history`."
                )
    return {"model": model, "version": version, "previous": present, "uri": f"models:/{model}@{CHAMPION}"}


def history(model: str, *, verify: bool = False) -> dict[str, Any]:
    """Every move of `champion` and every refusal. `verify` recomputes each verdict from the stored predictions."""
    home = Home.current()
    with mlflow_errors(home):
        ledger = Ledger(open_registry(home), model, home)
    entries = [
        {key: value for key, value in entry.items() if key not in ("format", "id", "sketch")}
        for entry in ledger.entries
    ]
    for entry in entries if verify else ():
        if "evidence" in entry:
            with fetched(f"models:/{model}/{entry['version']}") as saved:
                found = Contest.from_json(json.loads((saved.folder / entry["evidence"]).read_text("utf-8"))).verdict()
            entry["verified"] = all(_agree(value, entry["verdict"][name]) for name, value in found.items())
    return {"model": model, "champion": ledger.champion, "on_hold": ledger.on_hold, "entries": entries}


def _agree(found: object, stored: object) -> bool:
    return abs(found - stored) < 1e-6 if isinstance(found, float) and isinstance(stored, float) else found == stored
