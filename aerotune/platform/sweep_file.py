"""The sweep file's schema, and errors that point at its lines."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator

from aerotune.data.spec import DataSpec, Section, SplitSpec, Word
from aerotune.errors import InputError, suggestion
from aerotune.platform.yaml_text import Document, Keys, read_yaml

MAX_TRIALS = 1_000_000
_NAME = re.compile(r"\w([\w .+-]{0,98}\w)?")


class SearchSpec(Section):
    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    seed: int = Field(default=0, ge=0)
    metric: Annotated[Literal["balanced_accuracy", "accuracy", "precision", "f1", "auc"], Word] = "balanced_accuracy"
    prune: bool = True
    sampler: Annotated[Literal["tpe", "random", "grid", "genetic"] | None, Word] = None
    # Settings to try first. Each may name only some of the searched settings.
    start: list[dict[str, Any]] = Field(default_factory=list)
    in_flight: int | None = Field(default=None, ge=1, le=100_000)


class ResourceSpec(Section):
    device: Annotated[Literal["auto", "cpu", "gpu"], Word] = "auto"
    workers: int | None = Field(default=None, ge=1)


class SweepFile(Section):
    name: str
    method: str
    preset: Annotated[str, Word] = "default"
    data: DataSpec
    split: SplitSpec = Field(default_factory=SplitSpec)
    params: dict[str, Any] = Field(default_factory=dict)
    search: SearchSpec = Field(default_factory=SearchSpec)
    resources: ResourceSpec = Field(default_factory=ResourceSpec)

    @field_validator("name")
    @classmethod
    def _usable_as_folder_and_model_name(cls, name: str) -> str:
        if not _NAME.fullmatch(name):
            raise ValueError("must be up to 100 letters and digits, with only spaces and . _ + - between them")
        return name

    @field_validator("method")
    @classmethod
    def _built_in_names_ignore_case(cls, name: str) -> str:
        return name.strip() if ":" in name else name.strip().casefold().replace("_", "-")


def read_sweep_file(path: Path) -> tuple[SweepFile, Document]:
    document = read_yaml(path)
    if not isinstance(document.values, dict):
        raise InputError(
            f"{path} is not a sweep file. It needs at least `method:`, and `data:` with a `path:` under it."
        )
    # A section whose lines are all commented out is an empty one.
    given = {
        key: value for key, value in document.values.items() if value is not None or key not in SweepFile.model_fields
    }
    try:
        file = SweepFile.model_validate({"name": path.stem} | given)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the more useful of the two.
        first = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
        raise document.error(first["loc"], _explain(first)) from None

    def beside_file(given: Path | None) -> Path | None:
        return given and path.resolve().parent / Path(str(given).replace("\\", "/")).expanduser()

    data = file.data.model_copy(update={"path": beside_file(file.data.path), "labels": beside_file(file.data.labels)})
    return file.model_copy(update={"data": data}), document


def cause_of(entry: Any) -> str:
    """A validation error's cause, worded to follow the name of the setting."""
    if entry["type"] in ("model_type", "dict_type"):
        return "must hold keys, each on its own indented line"
    return str(entry["msg"]).removeprefix("Value error, ").replace("Input should", "must").rstrip(".")


def _explain(entry: Any) -> str:
    keys: Keys = entry["loc"]
    setting = ".".join(str(key) for key in keys[:2])
    if entry["type"] == "missing":
        return f"'{setting}' is missing. Add it."
    if entry["type"] != "extra_forbidden":
        return f"'{setting}' is {str(entry['input'])[:80]!r}, but {cause_of(entry)}."
    sections = {"": SweepFile} | {
        name: field.annotation
        for name, field in SweepFile.model_fields.items()
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
    }
    key, section = str(keys[-1]), str(keys[0]) if len(keys) > 1 else ""
    if home := next((name for name, model in sections.items() if name and key in model.model_fields), None):
        return f"unknown key '{setting}'. It belongs under '{home}'."
    return f"unknown key '{setting}'. {suggestion(key, sections[section].model_fields)}"
