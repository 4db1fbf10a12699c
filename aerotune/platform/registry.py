"""`aerotune promote`: register a sweep's winner, and make it the champion."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aerotune.arrays import from_bytes
from aerotune.cluster.user_code import Sources, distributions_of, install
from aerotune.errors import InputError
from aerotune.platform.bundling import (
    bundle_name,
    forget,
    importable,
    pinned_requirements,
    sources_of,
    write_bundle,
)
from aerotune.platform.home import Home
from aerotune.platform.loading import CHAMPION
from aerotune.platform.mirror import Mirror
from aerotune.platform.mirror_process import mirror_lock
from aerotune.platform.record import Record
from aerotune.platform.tracking import mlflow_errors, open_client
from aerotune.trainables.model import Model

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Tells one sweep's winner from another's, so that promoting twice registers one version.
_ORIGIN_TAG = "aerotune.origin"
_ENTRY_SCRIPT = """from mlflow.models import set_model

from {bundle}.aerotune.platform.pyfunc import Pyfunc

set_model(Pyfunc())
"""


def promote(name: str) -> dict[str, Any]:
    """Register the winner of the sweep `name` as a version of the model `name`, with the alias `champion`."""
    home = Home.current()
    with Record.of(name, home) as record:
        result = record.fact("result")
        if result is None:
            raise InputError(
                f"The sweep '{name}' has not finished, so it has no winner. `aerotune run` its file to the end."
            )
        best = result["best"]
        origin = f"{record.fact('id')}/{best['trial']}/{best['step']}"
        with mlflow_errors(home), mirror_lock(record.path):
            client = open_client(home)
            mirror = Mirror(client, record, home)
            mirror.sync(final=True)
            versions = client.search_model_versions(f"name = '{name}' and tags.`{_ORIGIN_TAG}` = '{origin}'")
            if versions:
                version = versions[0].version
            else:
                tags = {_ORIGIN_TAG: origin, "aerotune.held_out": result["held_out"]}
                tags |= {f"aerotune.{part}": json.dumps(best[part]) for part in ("validation", "test")}
                version = _register(
                    client, name, _winner(record, best), record.fact("code"), mirror, best["trial"], tags
                )
            client.set_registered_model_alias(name, CHAMPION, version)
    return {
        "model": name,
        "version": int(version),
        "alias": CHAMPION,
        "uri": f"models:/{name}@{CHAMPION}",
        "test": best["test"],
    }


def _winner(record: Record, best: dict[str, Any]) -> Model:
    install(record.fact("code"))
    state = from_bytes(record.state(best["trial"], best["step"]) or b"")
    return Model.from_spec(record.fact("model") | {"params": best["params"]}, state)


def _register(
    client: "MlflowClient", name: str, model: Model, code: Sources, mirror: Mirror, trial: int, tags: dict[str, str]
) -> str:
    import mlflow.pyfunc
    from mlflow.exceptions import MlflowException

    from aerotune.platform.pyfunc import interface_of

    sources, run_id = sources_of(code), mirror.run_of(trial)
    logged = client.create_logged_model(
        mirror.experiment, "model", run_id, params={k: str(v) for k, v in model.params.items()}
    )
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        folder = Path(scratch)
        model.save(folder / "model")
        (folder / "entry.py").write_text(_ENTRY_SCRIPT.format(bundle=bundle_name(sources)), "utf-8")
        bundle = write_bundle(sources, folder)
        # MLflow runs the entry script as it saves.
        with importable(folder):
            mlflow.pyfunc.save_model(
                folder / "saved",
                python_model=str(folder / "entry.py"),
                artifacts={"model": str(folder / "model")},
                code_paths=[str(bundle)],
                signature=interface_of(model).signature(),
                input_example=interface_of(model).example(),
                pip_requirements=pinned_requirements(
                    [*model.method.requirements(model.typed_params), *distributions_of(code)]
                ),
                metadata={"aerotune_bundle": bundle_name(sources)},
                mlflow_model=mlflow.models.Model(run_id=run_id, model_id=logged.model_id),
            )
        forget(bundle.name)
        client.log_model_artifacts(logged.model_id, str(folder / "saved"))
    client.finalize_logged_model(logged.model_id, "READY")
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    return str(
        client.create_model_version(name, logged.artifact_location, run_id, tags, model_id=logged.model_id).version
    )
