"""Runs an aerotune command on a cluster's head through Ray Jobs, so that it outlives the terminal."""

import json
import os
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any
from unittest import mock

from aerotune.errors import AerotuneError, InputError, without_credentials


def is_jobs_address(address: str | None) -> bool:
    return (address or os.environ.get("RAY_ADDRESS", "")).startswith(("http://", "https://"))


def submit(
    arguments: Sequence[str], folder: str | PathLike[str] = ".", *, address: str | None = None, detach: bool = False
) -> dict[str, Any]:
    """Upload `folder`, and run `aerotune <arguments>` in it. Returns its JSON result, or with `detach` the job's id.

    Its state is kept in `~/.aerotune` on the head, so that later jobs find it.
    """
    if not is_jobs_address(address):
        raise InputError("A job needs the address of Ray's dashboard, such as --address http://head:8265.")
    address = address or os.environ["RAY_ADDRESS"]
    variables, store = {"AEROTUNE_HOME": "~/.aerotune"}, os.environ.get("MLFLOW_TRACKING_URI", "")
    # Ray shows a job's variables to everyone, so credentials must be set on the head itself.
    if store.startswith("http") and store == without_credentials(store):
        variables["MLFLOW_TRACKING_URI"] = store
    environment = {
        "working_dir": str(Path(folder).resolve()),
        "excludes": [".aerotune", ".venv", ".git"],
        "env_vars": variables,
    }
    try:
        # Ray would take RAY_ADDRESS over the argument, and would leave out whatever git ignores, such as data.
        with mock.patch.dict(os.environ, RAY_ADDRESS=address, RAY_RUNTIME_ENV_IGNORE_GITIGNORE="1"):
            from ray.job_submission import JobSubmissionClient

            client = JobSubmissionClient(address)
            job = client.submit_job(
                entrypoint=shlex.join(["python", "-m", "aerotune", *arguments, "--json"]), runtime_env=environment
            )
        if detach:
            return {"job": job, "address": without_credentials(address)}
        while not client.get_job_status(job).is_terminal():
            time.sleep(1)
        lines = client.get_job_logs(job).strip().splitlines()
    except Exception as error:
        advice = "Check the address, and that aerotune's `jobs` extra is installed. The folder must be under 500 MB."
        raise AerotuneError(without_credentials(f"Ray Jobs at {address} failed: {error} {advice}")) from None
    for line in reversed(lines):
        with suppress(ValueError):
            if isinstance(result := json.loads(line), dict):
                if "error" in result:
                    failure = AerotuneError(result["error"])
                    failure.exit_code = result["exit_code"]
                    raise failure
                return result
    raise AerotuneError(f"The job {job} ended without a result: {' '.join(lines[-3:])}")
