"""`aerotune refresh`: for schedulers. On new data, search again and promote the winner if it is better."""

import json
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any

from filelock import FileLock, Timeout

from aerotune.data.kept_split import keep_split
from aerotune.data.text import spelling_key
from aerotune.errors import InputError, PromotionRefusedError
from aerotune.hashing import digest
from aerotune.platform.candidate import Candidate, choose_trial
from aerotune.platform.home import Home
from aerotune.platform.lineage import PROVENANCE_FILE, Ancestor, Provenance, seen_by
from aerotune.platform.loading import fetched
from aerotune.platform.progress import Watcher, ignore
from aerotune.platform.promotion import put_forward
from aerotune.platform.record import Record
from aerotune.platform.registry import DATA_TAG
from aerotune.platform.running import run_in
from aerotune.platform.session import Session
from aerotune.platform.sweep import Settings, Sweep, open_task, read_settings, sweep_on
from aerotune.platform.tasks.base import Task
from aerotune.platform.tracking import mlflow_errors, open_client
from aerotune.trainables.model import WEIGHTS_FILE


def refresh(
    file: str | PathLike[str],
    trials: int | None = None,
    *,
    promote: bool = True,
    address: str | None = None,
    watch: Watcher = ignore,
) -> dict[str, Any]:
    """Returns the `outcome`: `unchanged`, `busy`, `promoted` or `challenger`. A refusal is no error here."""
    settings, home = read_settings(file, trials), Home.current()
    name = settings.file.name
    # One for each model, beside the file that says which data was last seen through to the gate.
    lock = FileLock(home.folder / "refreshed" / f"{name}.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return {"model": name, "outcome": "busy", "reason": "Another refresh of this model is running."}
    try:
        task, done = open_task(settings.file, watch), home.folder / "refreshed" / f"{name}.done"
        unchanged = {"model": name, "outcome": "unchanged", "reason": "This data has been searched already."}
        if done.exists() and done.read_text("utf-8") == task.fingerprint:
            return unchanged
        result = _refresh(settings, task, promote, address, watch)
        done.write_text(task.fingerprint, "utf-8")
        return result or unchanged
    finally:
        lock.release()


def _refresh(
    settings: Settings, task: Task, promote: bool, address: str | None, watch: Watcher
) -> dict[str, Any] | None:
    home, model = Home.current(), settings.file.name
    name = f"{model}.{digest(task.fingerprint, settings.file.model_dump(exclude={'data', 'gate', 'resources'}))[:8]}"
    with mlflow_errors(home):
        versions = open_client(home).search_model_versions(f"name = '{model}'", order_by=["version_number DESC"])
    # A version whose sweep is here may have been cut off before its gate, so that one is seen through.
    if any(version.tags.get(DATA_TAG) == task.fingerprint for version in versions) and name not in home.sweeps():
        return None
    sweep = _descendant(settings, task, name, model) if versions else sweep_on(settings, task)
    sweep = replace(sweep, file=sweep.file.model_copy(update={"name": name}))
    with Session(sweep, address) as session:
        result = run_in(session, sweep, watch)
    with Record.of(name, home) as record:
        record.note(model_name=model)
        try:
            promotion = put_forward(
                Candidate(record, choose_trial(record, None, None)), model, scheduled=True, gate=promote
            )
        except PromotionRefusedError as refusal:
            promotion = refusal.result
    return promotion | {"outcome": "promoted" if promotion["promoted"] else "challenger", "sweep": result}


def _descendant(settings: Settings, task: Task, name: str, model: str) -> Sweep:
    """An interrupted refresh keeps the parent that it began with, whoever is champion by now."""
    home = Home.current()
    parent = home.record(name).with_name("parent")
    for uri in [parent.read_text("utf-8")] if parent.exists() else [f"{model}@champion", f"{model}/latest"]:
        with suppress(InputError), fetched(f"models:/{uri}") as saved:
            provenance = json.loads((saved.files / PROVENANCE_FILE).read_text("utf-8"))
            spec, weights = saved.spec, (saved.files / WEIGHTS_FILE).read_bytes()
            break
    else:
        return sweep_on(settings, task)
    parent.parent.mkdir(parents=True, exist_ok=True)
    parent.write_text(f"{model}/{saved.version}", "utf-8")
    task, unmoved = _with_kept_split(settings, task, provenance)
    own = task.model(settings.file.method, {}, {}).spec()
    alike = all(
        json.dumps(own["problem"].get(key)) == json.dumps(spec["problem"].get(key))
        for key in ("classes", "channels", "fault_orders")
    )
    warm = settings.method.starts_from_weights and unmoved and alike and spec["method"] == settings.file.method
    return sweep_on(settings, task, Ancestor(spec["params"], seen_by(provenance), weights if warm else None))


def _with_kept_split(settings: Settings, task: Task, provenance: Provenance) -> tuple[Task, bool]:
    """Also says whether every known row kept its part. Only then have the parent's weights seen no validation row."""
    if task.by_time or provenance["grouping"]["by_time"]:
        return task, False
    rows, grouped = provenance["recordings"], provenance["grouping"]["columns"]
    by_content = {row["hash"]: row["split"] for row in rows}
    by_group = {spelling_key(row["group"]): row["split"] for row in rows if grouped}
    split = keep_split(task.population, settings.file.split, task.split, by_group, by_content)
    unmoved = all(
        by_content.get(content, part) == part
        for content, part in zip(task.population.hashes, split.parts(), strict=True)
    )
    return replace(task, split=split), unmoved
