"""Registers a trial's model as a version that stands alone."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aerotune.cluster.user_code import distributions_of
from aerotune.platform.bundling import bundle_name, importable, pinned_requirements, sources_of, write_bundle
from aerotune.platform.candidate import Candidate
from aerotune.platform.lineage import PROVENANCE_FILE
from aerotune.platform.mirror import Mirror

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Tells one trial's model from another's, so that promoting twice registers one version.
_ORIGIN_TAG = "aerotune.origin"
DATA_TAG = "aerotune.data_fingerprint"
_ENTRY_SCRIPT = """from mlflow.models import set_model

from {bundle}.aerotune.platform.pyfunc import Pyfunc

set_model(Pyfunc())
"""


def registered_version(client: "MlflowClient", name: str, candidate: Candidate) -> int | None:
    versions = client.search_model_versions(f"name = '{name}' and tags.`{_ORIGIN_TAG}` = '{candidate.origin}'")
    return min((int(version.version) for version in versions), default=None)


def register(client: "MlflowClient", name: str, candidate: Candidate, mirror: Mirror) -> int:
    run_id, params = (
        mirror.run_of(candidate.trial.number),
        {key: str(value) for key, value in candidate.trial.params.items()},
    )
    logged = client.create_logged_model(mirror.experiment, "model", run_id, params=params)
    with tempfile.TemporaryDirectory() as scratch:
        client.log_model_artifacts(logged.model_id, str(_save(candidate, Path(scratch), run_id, logged.model_id)))
    client.finalize_logged_model(logged.model_id, "READY")
    provenance = candidate.provenance
    tags = {
        _ORIGIN_TAG: candidate.origin,
        DATA_TAG: provenance["data_fingerprint"],
        "aerotune.sweep": provenance["name"],
    }
    tags |= {
        "aerotune.held_out": candidate.result["held_out"],
        "aerotune.test": json.dumps(candidate.test_scores)[:5000],
    }
    return int(
        client.create_model_version(name, logged.artifact_location, run_id, tags, model_id=logged.model_id).version
    )


def _save(candidate: Candidate, folder: Path, run_id: str, model_id: str) -> Path:
    import mlflow.pyfunc

    from aerotune.platform.pyfunc import interface_of

    model, code = candidate.model, candidate.record.fact("code")
    sources, interface = sources_of(code), interface_of(model)
    model.save(folder / "model")
    provenance = candidate.provenance | {
        "trial": candidate.trial.number,
        "step": candidate.trial.best_step,
        "test": candidate.test_scores,
    }
    (folder / "model" / PROVENANCE_FILE).write_text(json.dumps(provenance), "utf-8")
    (folder / "entry.py").write_text(_ENTRY_SCRIPT.format(bundle=bundle_name(sources)), "utf-8")
    bundle = write_bundle(sources, folder)
    # MLflow runs the entry script as it saves.
    with importable(bundle), warnings.catch_warnings(action="ignore"):
        mlflow.pyfunc.save_model(
            folder / "saved",
            python_model=str(folder / "entry.py"),
            artifacts={"model": str(folder / "model")},
            code_paths=[str(bundle)],
            signature=interface.signature(),
            input_example=interface.example(),
            pip_requirements=pinned_requirements(
                [*model.method.requirements(model.typed_params), *distributions_of(code)]
            ),
            mlflow_model=mlflow.models.Model(run_id=run_id, model_id=model_id),
        )
    return folder / "saved"


def store_with_version(client: "MlflowClient", name: str, version: int, file: str, content: Any) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    location = client.get_model_version_download_uri(name, str(version))
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / file).write_text(json.dumps(content, default=lambda values: values.tolist()), "utf-8")
        get_artifact_repository(location, tracking_uri=client.tracking_uri).log_artifact(str(Path(scratch) / file))
