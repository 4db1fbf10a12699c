"""Opens the MLflow store: the user's, or SQLite in aerotune's home."""

import logging
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

from filelock import FileLock

from aerotune.errors import AerotuneError, without_credentials
from aerotune.platform.home import Home

if TYPE_CHECKING:
    from mlflow import MlflowClient

_CLASHES = ("BAD_REQUEST", "RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST")
_Result = TypeVar("_Result")

# MLflow reads these when it is imported. The first two stop its calls to the internet.
MLFLOW_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}


def own_uri(home: Home) -> str:
    return f"sqlite:///{quote(home.database.as_posix(), safe='/: ')}"


def tracking_uri(home: Home) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or own_uri(home)


def configure_mlflow() -> None:
    for name, value in MLFLOW_SETTINGS.items():
        os.environ.setdefault(name, value)
    logging.getLogger("alembic").setLevel(logging.ERROR)


def open_client(home: Home) -> "MlflowClient":
    configure_mlflow()
    from mlflow import MlflowClient

    uri = tracking_uri(home)
    registry = os.environ.get("MLFLOW_REGISTRY_URI") or uri
    if uri != own_uri(home):
        return MlflowClient(uri, registry)
    home.folder.mkdir(parents=True, exist_ok=True)
    # MLflow creates its tables without a lock, and cannot open a database whose creation was cut short.
    with FileLock(home.folder / "mlflow.lock"):
        if not home.database.exists():
            _create_database(home)
    return MlflowClient(uri, registry)


def _create_database(home: Home) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    partial = Home(home.folder / "partial")
    partial.folder.mkdir(exist_ok=True)
    for leftover in partial.folder.iterdir():
        leftover.unlink()
    SqlAlchemyStore(own_uri(partial), home.artifacts.as_uri()).engine.dispose()
    with closing(sqlite3.connect(partial.database)) as database:
        # With a write-ahead log, the UI can read while a sweep writes, and a commit costs less.
        database.execute("PRAGMA journal_mode = WAL")
    partial.database.replace(home.database)
    partial.folder.rmdir()


def despite_rivals(write: Callable[[], _Result]) -> _Result:
    """MLflow looks for a row and then inserts it, so of two first writers one fails. Its next try finds the row."""
    from mlflow.exceptions import MlflowException

    try:
        return write()
    except MlflowException as error:
        if error.error_code not in _CLASHES:
            raise
    return write()


def experiment_id(client: "MlflowClient", name: str, home: Home) -> str:
    def find_or_create() -> str:
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            # Left to itself, a database store puts artifacts under whichever folder a command runs in.
            local = tracking_uri(home).startswith("sqlite:")
            return str(client.create_experiment(name, home.artifacts.as_uri() if local else None))
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    return despite_rivals(find_or_create)


def metric_name(name: str) -> str:
    """A name that MLflow accepts, for one that holds a user's class label."""
    return re.sub(r"[^\w -]", "_", name)[:250]


@contextmanager
def mlflow_errors(home: Home) -> Iterator[None]:
    """Word a failure of the store for the user, without its credentials."""
    configure_mlflow()
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except (MlflowException, SQLAlchemyError, OSError) as error:
        message = (
            f"MLflow at {tracking_uri(home)} failed: {str(error)[:500]} Check the store, then run the command again."
        )
        raise AerotuneError(without_credentials(message)) from None
