"""Finds a registered model, and loads it with the code that it was saved with."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aerotune import errors
from aerotune.errors import InputError, listed, suggestion
from aerotune.platform.bundling import bundle_name, importable, sources_of
from aerotune.platform.home import Home
from aerotune.platform.tracking import mlflow_errors, open_client, own_uri, tracking_uri
from aerotune.trainables.model import SPEC_FILE, Model

if TYPE_CHECKING:
    from mlflow import MlflowClient

CHAMPION = "champion"
_REGISTERED = re.compile(r"(?:models:/+)?([^/@:]+)(?:@([\w-]+)|/(\d+|latest))?")


@dataclass(frozen=True)
class Saved:
    folder: Path  # holds MLflow's MLmodel file
    version: str  # empty for a model that was given as a folder

    @property
    def files(self) -> Path:
        return self.folder / "artifacts" / "model"

    @property
    def spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = json.loads((self.files / SPEC_FILE).read_text("utf-8"))
        return spec


def registered_model(client: "MlflowClient", name: str) -> Any:
    from mlflow.exceptions import MlflowException

    try:
        return client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
    known = [model.name for model in client.search_registered_models()]
    advice = suggestion(name, known) if known else "`aerotune promote` registers a sweep's winner."
    raise InputError(f"There is no registered model '{name}'. {advice}")


def open_registry(home: Home) -> "MlflowClient":
    """For commands that only read: they should not leave an empty store in the wrong folder."""
    if tracking_uri(home) == own_uri(home) and not home.database.exists():
        raise InputError(
            f"{home.folder} holds no models. Go to where the sweep ran, or set AEROTUNE_HOME or MLFLOW_TRACKING_URI."
        )
    return open_client(home)


def find_version(client: "MlflowClient", uri: str) -> Any:
    if not (match := _REGISTERED.fullmatch(uri)):
        raise InputError(
            f"'{uri}' names no model. Write models:/NAME@champion, models:/NAME/VERSION, or a model's folder."
        )
    name, alias, number = match.groups()
    model = registered_model(client, name)
    newest = max((int(version.version) for version in model.latest_versions), default=0)
    if number is None:
        if (number := model.aliases.get(alias or CHAMPION)) is None:
            raise InputError(
                f"The model '{name}' has no alias '{alias or CHAMPION}'. It has: {listed(model.aliases) or 'none'}."
            )
    elif number == "latest":
        number = newest
    if not 1 <= int(number) <= newest:
        raise InputError(f"The model '{name}' has no version {number}. Its newest is {newest}.")
    return client.get_model_version(name, str(number))


@contextmanager
def fetched(uri: str) -> Iterator[Saved]:
    """A model's files. `uri` is `models:/NAME@ALIAS`, `models:/NAME/VERSION`, a bare name, or a folder."""
    with ExitStack() as stack:
        saved, home = Saved(Path(uri), ""), Home.current()
        if not (saved.folder / "MLmodel").is_file():
            with mlflow_errors(home):
                from mlflow.artifacts import download_artifacts

                client = open_registry(home)
                version = find_version(client, uri)
                location = client.get_model_version_download_uri(version.name, version.version)
                # A local store's files are used where they lie.
                scratch = (
                    None if location.startswith(("file:", "/")) else stack.enter_context(tempfile.TemporaryDirectory())
                )
                folder = download_artifacts(location, dst_path=scratch, tracking_uri=tracking_uri(home))
            saved = Saved(Path(folder), str(version.version))
        if not (saved.files / SPEC_FILE).is_file():
            raise InputError(f"'{uri}' is not a model that aerotune registered. Load it with MLflow itself.")
        yield saved


@contextmanager
def loaded(saved: Saved) -> Iterator[Model]:
    [bundle] = [folder.name for folder in (saved.folder / "code").glob("bundled_*")]
    # The installed copy of the same code has its kernels compiled already.
    if bundle == bundle_name(sources_of({})):
        yield Model.load(saved.files)
        return
    with importable(saved.folder / "code" / bundle):
        theirs, module = (import_module(f"{bundle}.aerotune.{name}") for name in ("errors", "trainables.model"))
        try:
            yield module.Model.load(saved.files)
        except theirs.AerotuneError as error:
            raise getattr(errors, type(error).__name__)(str(error)) from None
